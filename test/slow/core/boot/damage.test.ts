import { existsSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Ledger } from '../../../../scripts/torture/ledger.ts';
import { Load } from '../../../../scripts/torture/load.ts';
import { seeded } from '../../../../scripts/torture/random.ts';
import { created, moved, withLog } from '../../../core/faults.ts';
import { failureOf, steps } from '../../../core/log/rig.ts';
import { boxes, chained, folders, logPath, logText, ok, readLog, sha256, until } from '../../../support.ts';

const TASK = 'tunfinished';
const UNFINISHED = [created(TASK, { title: 'unfinished', worker: 'external' }), moved(TASK, 'running')];
const edited = (log: string): string => log.replace('🚲 3 ', '🚲 E ');
const health = async (box) => ok(await box.api('GET', '/api/health'));

describe('a damaged log', () => {
  const { make } = boxes();
  const DAMAGED = edited(chained([...UNFINISHED, ...steps(8)]));

  it('keeps the core from starting until the damage is accepted, and fails verify for good', async () => {
    const box = withLog(make(), DAMAGED);
    expect(await failureOf(box.start())).to.match(/line 5 .*--accept-damage/);
    expect(logText(box)).to.equal(DAMAGED);

    await box.start('--accept-damage');
    const [note, end] = await box.events({ after: 10 });
    expect(note).to.include({ seq: 11, type: 'note', track: 'security' });
    expect(end).to.include({ task: TASK, state: 'failed' });
    expect(end.error).to.match(/damaged at line 6/);
    const task = await box.spawn();

    await box.restart();
    expect(ok(await task.post('/step', { text: 'goes on' })).seq).to.equal(15);
    expect(await health(box)).to.include({ ok: true, chain: 'accepted' });
    expect(logText(box).startsWith(DAMAGED)).to.equal(true);
    const { code, stdout } = await box.cli(['verify', '--head', `99:${sha256('')}`]);
    expect(code).to.equal(1);
    expect(stdout).to.match(/line 5 .*\n.*accepted.*\n.*shortened/);

    // As if the core had died right after the note.
    await box.stop();
    await withLog(box, `${DAMAGED}${JSON.stringify(note)}\n`).start();
    expect(await box.events({ after: 11 })).to.have.nested.property('[0].error', end.error);
  });

  describe('that is large enough for a snapshot', () => {
    const large = () => chained([...UNFINISHED, ...steps(9), ...steps(9, 'x'.repeat(1_000_000))]);

    async function snapshotted() {
      const box = await withLog(make(), large()).start();
      await until('the audit', async () => (await health(box)).chain === 'intact');
      await box.stop();
      expect(existsSync(join(box.home, 'cache/snapshot'))).to.equal(true);
      return box;
    }

    it('is reported by the background check in health, a metric and a note, and stops the next boot', async () => {
      const box = await snapshotted();
      await withLog(box, edited(logText(box))).start();
      expect((await box.waitForEvent({ track: 'security' })).text).to.match(/line 5 /);
      expect(await health(box)).to.include({ ok: false, chain: 'damaged' });
      expect(await box.metrics()).to.include({ boxlog_log_damaged: 1 });
      expect(await failureOf(box.restart())).to.match(/line 5 /);
    });

    it('is named if the boot needs the damaged line', async () => {
      const box = await snapshotted();
      withLog(box, logText(box).replace('"unfinished"', '"unfinished '));
      expect(await failureOf(box.start())).to.match(/line 1 is not a JSON object/);
    });
  });
});

describe('a log from elsewhere', () => {
  const { make } = boxes();

  it('opens, is served untouched, and has its unfinished tasks failed with the reason', async () => {
    const lines = [
      created('tforeign001', { title: 'unknown worker', worker: 'claude', extra: 1 }),
      { ...moved('tforeign001', 'running'), who: 'someone' },
      { type: 'task.created', task: 'tnospec0001' },
      created('../outside', { title: 'odd id', worker: 'fake' }),
      created('toddspec001', { title: 7, worker: { toString: 1 }, tools: 'all', quota: null, hosts: null }),
      created('tfinished01', { title: 'finished', worker: 'claude' }),
      { type: 'task.step', task: 'tfinished01' },
      moved('tfinished01', 'done'),
      { type: 'task.step', task: 'tnevermade1', text: 'orphan' },
      { type: 'tool.call', task: 'tforeign001', key: 'k' },
      { type: 'approval.asked', task: 'tforeign001', approval: { id: 'a1' } },
      { type: 'weather', sky: 'clear' },
    ].map((event, index) => JSON.stringify({ seq: index + 1, ...event }));
    const box = await withLog(make(), `${lines.join('\n')}\n`).start();
    expect((await box.api('GET', '/api/log?limit=12')).text).to.equal(`[${lines}]`);
    const tasks = ok(await box.api('GET', '/api/tasks'));
    expect(tasks.map(({ state }) => state)).to.eql(['failed', 'failed', 'failed', 'failed', 'done']);
    expect(tasks[0].error).to.match(/does not know the worker "claude"/);
    for (const { id } of tasks) ok(await box.api('GET', `/api/tasks/${encodeURIComponent(id)}`));
    expect(await box.pendingApprovals()).to.eql([]);
    expect((await box.events({ after: 12 }))[0].prev).to.equal(sha256(lines[11]));
    for (const command of ['verify', 'tasks', 'log'])
      expect(await box.cli([command])).to.include({ code: 0, stderr: '' });
  });
});

describe('verify, head and backup', () => {
  const { make, start } = boxes();
  const folder = folders();
  const TEN = chained(steps(10));
  const HEAD = `10:${sha256(TEN.split('\n')[9])}`;

  function fileOf(contents: string): string {
    const path = join(folder(), 'copy.jsonl');
    writeFileSync(path, contents);
    return path;
  }

  it('prints the head of a log, and of none that is damaged at its end', async () => {
    const box = withLog(make(), `${TEN}{"seq":11`);
    const [whole, converted] = await Promise.all([
      box.cli(['head']),
      box.cli(['head', fileOf(TEN.replaceAll('\n', '\r\n'))]),
    ]);
    expect(whole.stdout).to.equal(`${HEAD}\n`);
    expect(converted).to.include({ code: 1, stdout: '' });
  });

  const COPIES: [name: string, contents: string, code: number, says: RegExp][] = [
    ['that has grown', chained(steps(12)), 0, /OK: 12 lines/],
    ['with a torn tail', `${TEN}{"seq":11`, 0, /9 bytes of an unfinished/],
    ['that was shortened', chained(steps(9)), 1, /shortened/],
    ['that was rewritten and chained anew', chained(steps(12, 'new')), 1, /rewritten/],
    ['whose last line was changed', TEN.replace('🚲 10', '🚲 01'), 1, /line 10 .*rewritten/],
    ['that lost its last newline', TEN.trimEnd(), 1, /shortened.*\n.*unfinished/],
    ['with CRLF', TEN.replaceAll('\n', '\r\n'), 1, /CRLF/],
    ['saved as a JSON array', `[${TEN.trimEnd().split('\n')}]`, 1, /no complete line/],
  ];
  for (const [name, contents, code, says] of COPIES) {
    it(`gives ${code} for a kept head and a copy ${name}`, async () => {
      const result = await make().cli(['verify', fileOf(contents), '--head', HEAD]);
      expect(result.stdout + result.stderr).to.match(says);
      expect(result.code).to.equal(code);
    });
  }

  it('fails a live log that is shorter than what its core wrote', async () => {
    const box = await withLog(make(), TEN).start();
    truncateSync(logPath(box), Buffer.byteLength(chained(steps(9))));
    const { code, stdout } = await box.cli(['verify']);
    expect(stdout).to.match(/running core/);
    expect(code).to.equal(1);
  });

  it('copies a log under load, with all that was acknowledged before, and a box starts from the copy', async () => {
    const box = await start();
    const [ledger, before, restored] = [new Ledger(), new Ledger(), make()];
    const load = new Load([await box.spawn({ quota: { totalBytes: 2 ** 30 } })], ledger, seeded(1));
    try {
      await load.flowing();
      for (const [text, seq] of ledger.acknowledged) before.acknowledged.set(text, seq);
      const results = await Promise.all([box.cli(['backup', logPath(restored)]), box.cli(['verify'])]);
      for (const result of results) expect(result).to.include({ code: 0 });
    } finally {
      await load.stop();
    }
    before.judge(readFileSync(logPath(restored)));
    expect(logText(box).startsWith(logText(restored))).to.equal(true);
    expect(statSync(logPath(restored)).mode & 0o777).to.equal(0o600);
    await (await restored.start()).spawn();
    expect(readLog(restored).at(-1).state).to.equal('running');
  });

  it('replaces an older backup only with a log that holds every byte of it', async () => {
    const backup = fileOf(chained(steps(8)));
    const box = withLog(make(), edited(TEN));
    expect((await box.cli(['backup', backup])).stderr).to.match(/not an earlier copy/);
    expect(readFileSync(backup, 'utf8')).to.equal(chained(steps(8)));
    expect((await withLog(box, TEN).cli(['backup', backup])).stdout).to.include(HEAD);
    expect(readFileSync(backup, 'utf8')).to.equal(TEN);
  });
});
