// Archives on a real disk, with the core's own reducer and no core.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { backUp } from '../../../core/log/archive/back-up.ts';
import { LogFile } from '../../../core/log/log-file.ts';
import { rangeSizes } from '../../../core/log/subtrees.ts';
import { verifyLog } from '../../../core/log/verify.ts';
import { stateReducer } from '../../../core/state/reducer.ts';
import { realDisk } from '../../../core/system/disk.ts';
import { wholeLog } from '../../../scripts/torture/ledger.ts';
import { chained, folders, logPath } from '../../support.ts';
import { archive, draft, failureOf, openAccepting, openLog, readAll, step, steps } from './rig.ts';

const sha = (...parts: Buffer[]) => createHash('sha256').update(Buffer.concat(parts)).digest();
const rootOf = (lines: string[]): Buffer =>
  lines.length === 1
    ? sha(Buffer.of(0), sha(Buffer.from(lines[0])))
    : sha(Buffer.of(1), rootOf(lines.slice(0, lines.length / 2)), rootOf(lines.slice(lines.length / 2)));

describe('archives', () => {
  const makeFolder = folders();
  const NAMES = ['1-1000', '1001-1021', '1022-1042'];
  let [sample, other] = ['', ''];
  let lines: string[];

  /** Three archives, the first of several blocks, and one line after them. */
  async function makeSample(padding: string): Promise<string> {
    const home = makeFolder();
    writeFileSync(logPath({ home }), chained(steps(1000, padding)));
    const log = await openLog(home);
    for (const count of [21, 21, 1]) {
      await archive(log);
      await log.append(
        '',
        Array.from({ length: count }, (_, n) => step(`later ${n}`, `tafter${log.head.seq}`)),
      );
    }
    await log.close();
    return home;
  }

  function copyOfSample() {
    const home = makeFolder();
    cpSync(sample, home, { recursive: true });
    return { home, path: (name: string) => join(home, 'archive', `${name}.jsonl.gz`) };
  }

  async function verdictOn(path: string) {
    const file = LogFile.open(realDisk, path, 'read');
    return verifyLog(file, file.endOfLines()).finally(() => file.close());
  }

  before(async () => {
    [sample, other] = [await makeSample('x'.repeat(700)), await makeSample('y')];
    lines = wholeLog(sample).toString().split('\n').slice(0, -1);
  });

  it('are plain gzip files that hold the original bytes, and are read from any point', async () => {
    const paths = NAMES.map((name) => join(sample, 'archive', `${name}.jsonl.gz`));
    const unpacked = execFileSync('gzip', ['-dc', ...paths], { encoding: 'utf8' });
    expect(unpacked.startsWith(chained(steps(1000, 'x'.repeat(700))))).to.equal(true);
    const log = await openLog(sample);
    expect(await readAll(log)).to.eql(lines);
    expect(await readAll(log, { task: 't1' }, 500)).to.eql(lines.slice(500).filter((line) => line.includes('"t1"')));
    for (const number of [1043, 1, 1000, 312, 1001]) expect(`${log.reader.line(number)}`).to.equal(lines[number - 1]);
    expect(`${log.reader.run(998, Buffer.alloc(1e6))}`).to.equal(`${lines[998]}\n${lines[999]}\n`);
  });

  it('leave a gap when one is taken away, which reads name, and which closes when it is put back', async () => {
    const { home, path } = copyOfSample();
    const running = await openLog(home);
    renameSync(path(NAMES[1]), join(home, 'away'));
    for (const log of [running, await openLog(home)]) {
      const { reader } = log;
      expect(await readAll(log)).to.eql(lines.toSpliced(1000, 21));
      expect(await reader.startOfLast(23, 1044, {})).to.equal(999);
      expect(() => reader.line(1010)).to.throw(/Lines 1001-1021 .* missing.*1001-1021\.jsonl\.gz/);
      expect([reader.gapsOf('tafter1000').length, reader.gapsOf('t1').length]).to.eql([1, 0]);
      expect(log.state).to.have.length(1043);
    }
    const { gaps, damage } = await verdictOn(logPath({ home }));
    const left = lines.slice(1000);
    const roots = rangeSizes(1000, 1021).map((size) => rootOf(left.splice(0, size)).toString('base64'));
    expect([damage.count, gaps.length, gaps[0].subtrees]).to.eql([0, 1, roots]);
    renameSync(join(home, 'away'), path(NAMES[1]));
    for (const log of [running, await openLog(home)]) expect(await readAll(log)).to.eql(lines);
  });

  const changed = (path: string, change: (bytes: Buffer) => Buffer) => writeFileSync(path, change(readFileSync(path)));
  const flipped = (share: number) => (path: string) =>
    changed(path, (bytes) =>
      bytes.fill(
        ~bytes[Math.floor(bytes.length * share)],
        Math.floor(bytes.length * share),
        Math.floor(bytes.length * share) + 1,
      ),
    );
  const HARMS = {
    'has a changed byte in its lines': [flipped(0.2), 'is damaged'],
    'has a changed byte near its end': [flipped(0.95), 'is damaged'],
    'is cut short': [(path) => truncateSync(path, 700), 'is damaged'],
    'is empty': [(path) => truncateSync(path), 'is damaged'],
    'was edited and packed anew': [
      (path) => changed(path, (bytes) => gzipSync(`${gunzipSync(bytes)}`.replace('later', 'other'))),
      'is damaged',
    ],
    'is from another log': [
      (path) => copyFileSync(join(other, 'archive', `${NAMES[1]}.jsonl.gz`), path),
      'is from another log',
    ],
  };
  for (const [harm, [hurt, says]] of Object.entries(HARMS)) {
    it(`name one that ${harm}, and go on once it is taken away`, async () => {
      const { home, path } = copyOfSample();
      hurt(path(NAMES[1]));
      // In a process of its own, which has not seen the file whole.
      const cli = (...args: string[]) =>
        spawnSync(process.execPath, ['dist/boxlog.cjs', ...args], { encoding: 'utf8' });
      const { status, stdout } = cli('verify', logPath({ home }));
      expect([status, stdout.includes(`${path(NAMES[1])} ${says}`)], stdout).to.eql([1, true]);
      rmSync(path(NAMES[1]));
      await (await openLog(home)).append('', [step('on')]);
      expect((await verdictOn(logPath({ home }))).head.seq).to.equal(1044);
    });
  }

  it('refuse to open with a stranger among them, with a hole that nothing stands in for, or without log.jsonl', async () => {
    const [stranger, hole, headless, beginning] = [copyOfSample(), copyOfSample(), copyOfSample(), copyOfSample()];
    copyFileSync(join(other, 'archive', `${NAMES[1]}.jsonl.gz`), stranger.path(NAMES[1]));
    expect(await failureOf(openLog(stranger.home))).to.match(/1001-1021\.jsonl\.gz is from another log/);
    for (const { home } of [stranger, hole]) rmSync(join(home, 'outlines'), { recursive: true });
    expect(await failureOf(openLog(stranger.home))).to.match(/1001-1021\.jsonl\.gz does not go on from .*another log/);
    rmSync(hole.path(NAMES[1]));
    expect(await failureOf(openLog(hole.home))).to.match(/Lines 1001-1021 of the log are missing/);
    rmSync(logPath(headless));
    expect(await failureOf(openLog(headless.home))).to.match(/log\.jsonl is missing, though its archives are there/);
    for (const folder of ['archive', 'outlines']) rmSync(join(beginning.home, folder), { recursive: true });
    expect(await failureOf(openLog(beginning.home))).to.match(/If lines 1-1042 were archived, they are missing/);
  });

  it('get their outlines back at a boot, if those were lost or cut short', async () => {
    const { home } = copyOfSample();
    const outline = (base: string, name: string) => join(base, 'outlines', `${name}.outline.gz`);
    rmSync(outline(home, NAMES[0]));
    truncateSync(outline(home, NAMES[2]), 100);
    await openLog(home);
    for (const name of NAMES) expect(readFileSync(outline(home, name))).to.eql(readFileSync(outline(sample, name)));
  });

  it('give way to a restored backup, and are set aside if they have lines that it lacks', async () => {
    const { home } = copyOfSample();
    writeFileSync(logPath({ home }), `${lines.slice(0, 1030).join('\n')}\n`);
    const log = await openLog(home);
    expect([log.head.seq, readdirSync(join(home, 'archive'))]).to.eql([1030, []]);
    expect(`${gunzipSync(readFileSync(log.superseded[0]))}`).to.equal(`${lines.slice(1021, 1042).join('\n')}\n`);
    expect(log.superseded).to.have.length(2);
  });

  it('are backed up as one plain log or, after a gap, with what comes before beside it', async () => {
    const { home, path } = copyOfSample();
    const backUpTo = (target: string) => {
      const file = LogFile.open(realDisk, logPath({ home }), 'read');
      return backUp(file, file.endOfLines(), target).finally(() => file.close());
    };
    const [whole, restored] = [join(makeFolder(), 'copy'), makeFolder()];
    await backUpTo(whole);
    expect(readFileSync(whole)).to.eql(wholeLog(sample));
    rmSync(path(NAMES[1]));
    expect(await failureOf(backUpTo(whole))).to.match(/has lines that the box no longer has/);
    for (const target of [`${whole}2`, `${whole}2`, logPath({ home: restored })]) await backUpTo(target);
    expect((await verdictOn(`${whole}2`)).gaps.map(({ first }) => first)).to.eql([1001]);
    expect(await readAll(await openLog(restored))).to.eql(lines.toSpliced(1000, 21));
  });

  it('take damage that an admin accepted, and no other', async () => {
    const home = makeFolder();
    const text = chained(steps(5));
    writeFileSync(logPath({ home }), text);
    const log = await openLog(home);
    writeFileSync(logPath({ home }), text.replace('🚲 2', '🚲 9'));
    expect(await failureOf(archive(log))).to.match(/Nothing was archived.*damaged: line 2/);
    expect(readdirSync(join(home, 'archive'))).to.eql([]);
    await archive(await openAccepting(home));
    rmSync(join(home, 'archive'), { recursive: true });
    expect((await openLog(home)).damage).to.include({ count: 1, unaccepted: undefined });
  });

  it("leave the core's state as it was, but for the places of steps, once the tasks have ended", async () => {
    const home = makeFolder();
    const open = (options = {}) => openLog(home, { reducer: stateReducer, ...options });
    const log = await open();
    const approval = { id: 'ta.task.q', costCents: 5, raises: { day: '2027-01-01', limit: 'ann' } };
    const events = [
      ['note', undefined, { track: 'settings', data: { personAdded: { name: 'ann', roles: [], tokenHash: 'h' } } }],
      ['note', undefined, { track: 'kill-switch', data: { paused: true } }],
      ['note', undefined, { track: 'apps', data: { enabled: 'jira' } }],
      ['task.created', 'ta', { spec: { workspace: 'w', folder: '/f' }, who: { asked: 'ann' } }],
      ['task.state', 'ta', { state: 'running', layers: ['tz'] }],
      ['task.step', 'ta', { text: 'private', key: 'k' }],
      ['exec', 'ta', { argv: ['private'] }],
      ['net.blocked', 'ta', { host: 'private' }],
      ['tool.call', 'ta', { key: 'r', tool: 'Bash', input: 'private', reported: true }],
      ['tool.call', 'ta', { key: 'c', tool: 'shop.buy', input: 'private' }],
      ['tool.result', 'ta', { key: 'c', ok: true, cents: 3, output: 'private' }],
      ['model.call', 'ta', { key: 'm', model: 'a', input: 'private', worst: { cents: 9 } }],
      ['model.result', 'ta', { key: 'm', charged: true, output: 'private' }],
      ['cost', 'ta', { key: 'm', cents: 2, metered: true, upstream: 'u', tokens: { input: 4 } }],
      ['approval.asked', 'ta', { approval }],
      ['approval.answered', 'ta', { id: approval.id, approved: true, by: 'ann' }],
      ['of.tomorrow', 'ta', { kept: 'whole' }],
      ['task.step', 'ta', { text: 'Done.', data: { summary: true } }],
    ];
    await log.append(
      '',
      events.map((event) => draft(...event)),
    );
    await archive(log, realDisk, stateReducer);
    renameSync(join(home, 'archive'), join(home, 'away'));
    expect(await failureOf(open())).to.match(
      /1-18\.jsonl\.gz is missing, and has lines of task ta, which has not ended/,
    );
    await log.append('', [draft('task.state', 'ta', { state: 'done' }), draft('keep', 'ta', { result: 'pending' })]);

    const { state, reader } = await open();
    for (const { tasks } of [state, log.state]) tasks.edit('ta').logBytes = 0;
    const plain = (whole) => ({
      ...whole,
      tasks: [...whole.tasks],
      approvals: [...whole.approvals],
      spending: [...whole.spending],
    });
    expect(plain(state)).to.eql(plain(log.state));
    expect(`${reader.lineOrOutline(17)}`).to.include('"kept":"whole"');
    expect(`${gunzipSync(readFileSync(join(home, 'outlines', '1-18.outline.gz')))}`).not.to.include('private');
  });
});
