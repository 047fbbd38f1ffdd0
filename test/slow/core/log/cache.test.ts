import { cpSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { auditLog } from '../../../../core/log/audit.ts';
import { SMALL_LOG_BYTES } from '../../../../core/log/replay.ts';
import { failureOf, openAccepting, openLog, readAll, seqs, step, steps } from '../../../core/log/rig.ts';
import { chained, folders, logPath, logText, sha256 } from '../../../support.ts';

const LINES = 1100;
const PADDING = 'x'.repeat(7700);
/** ASCII, which is quicker to build and compare by the megabyte. */
const largeLog = (lines: number, fields = {}): string =>
  chained(steps(lines).map((event, n) => ({ ...event, text: `step ${n + 1} ${PADDING}`, ...fields })));
const LARGE = largeLog(LINES);

function flip(path: string, share: number): void {
  const bytes = readFileSync(path);
  bytes[Math.floor((bytes.length - 1) * share)] ^= 0x10;
  writeFileSync(path, bytes);
}

describe('the cache of a large log', () => {
  const folder = folders();
  let template: string;
  let other: string;
  let home: string;
  const inCache = (name = '', root = home): string => join(root, 'cache', name);
  const rewrite = (text: string): void => writeFileSync(logPath({ home }), text);

  async function cached(text: string): Promise<string> {
    home = folder();
    rewrite(text);
    await (await openLog(home)).close();
    return home;
  }

  before(async () => {
    expect(LARGE.length).to.be.above(SMALL_LOG_BYTES);
    template = await cached(LARGE);
    other = await cached(largeLog(LINES, { task: 't0' }));
  });
  afterEach(() => rmSync(home, { recursive: true }));
  beforeEach(() => {
    home = folder();
    cpSync(template, home, { recursive: true });
  });

  /** Holds the open log's state and reads to what the file says, before and after an append. Then closes it. */
  async function expectTrue(log): Promise<void> {
    await log.append('', [step('next', 't1')]);
    const lines = logText({ home }).split('\n').slice(0, -1);
    expect(log.state).to.eql(lines.map((_, index) => index + 1));
    expect(isDeepStrictEqual(await readAll(log), lines), 'every line').to.equal(true);
    const ofTask = lines.filter((line) => line.includes('"task":"t1"'));
    expect(isDeepStrictEqual(await readAll(log, { task: 't1' }), ofTask), "a task's lines").to.equal(true);
    await log.close();
  }

  /** How many lines a boot has to read. */
  async function linesReplayed(): Promise<number> {
    let count = 0;
    const reducer = { ...seqs, format: 'seqs', empty: () => [], apply: (state, { seq }) => state.push(seq) && count++ };
    await (await openLog(home, { reducer })).close();
    return count;
  }

  it('spares a boot every line before the snapshot', async () => {
    expect(await linesReplayed()).to.equal(0);
    await expectTrue(await openLog(home));
    expect(await linesReplayed()).to.equal(1);
  });

  const HARM: Record<string, () => void> = {
    missing: () => rmSync(inCache(), { recursive: true }),
    'behind the log': () => rewrite(largeLog(LINES + 200)),
    'ahead of a restored log': () => rewrite(largeLog(LINES - 20)),
    'left from a log of the same length': () => cpSync(logPath({ home: other }), logPath({ home })),
    "another log's": () => cpSync(inCache('', other), inCache(), { recursive: true }),
  };
  for (const name of ['index', 'snapshot']) {
    Object.assign(HARM, {
      [`without its ${name}`]: () => rmSync(inCache(name)),
      [`left with an empty ${name}`]: () => truncateSync(inCache(name)),
      [`left with half its ${name}`]: () => truncateSync(inCache(name), statSync(inCache(name)).size >> 1),
      [`holding zeros for its ${name}`]: () => writeFileSync(inCache(name), readFileSync(inCache(name)).fill(0)),
      [`holding another log's ${name}`]: () => cpSync(inCache(name, other), inCache(name)),
      [`changed in the first byte of its ${name}`]: () => flip(inCache(name), 0),
      [`changed in a byte near the end of its ${name}`]: () => flip(inCache(name), 0.93),
    });
  }
  for (const [name, harm] of Object.entries(HARM)) {
    it(`changes no answer when it is ${name}, and is of use again at the next boot`, async () => {
      harm();
      await expectTrue(await openLog(home));
      expect(await linesReplayed()).to.be.at.most(201);
    });
  }

  it('is made by one pass over a sound log', async () => {
    rmSync(inCache(), { recursive: true });
    expect(await linesReplayed()).to.equal(LINES);
  });

  it('is rebuilt by the boot, not under a later read, when the index is gone', async () => {
    rmSync(inCache('index'));
    expect(await linesReplayed()).to.equal(LINES);
  });

  it('changes no answer when a file stands in its place', async () => {
    rmSync(inCache(), { recursive: true });
    writeFileSync(inCache(), 'junk');
    await expectTrue(await openLog(home));
  });

  it('changes no answer when folders stand in the place of its files', async () => {
    for (const name of ['index', 'snapshot']) {
      rmSync(inCache(name));
      mkdirSync(inCache(name));
    }
    await expectTrue(await openLog(home));
  });

  it('changes no answer when it is deleted while the log is open', async () => {
    const log = await openLog(home);
    rmSync(inCache(), { recursive: true });
    await log.append('', [step('x'.repeat(5_000_000))]);
    await expectTrue(log);
    await expectTrue(await openLog(home));
  });

  it('is not used by a build whose state has another format', async () => {
    const log = await openLog(home, {
      reducer: { ...seqs, format: 'other', empty: () => [0], apply: (state) => state[0]++ },
    });
    expect(log.state).to.eql([LINES]);
    await log.close();
  });

  describe('with damage in the log', () => {
    const changed = (text: string, line: number): string => text.replace(`step ${line} x`, `step ${line} y`);
    const audit = (log) => auditLog(logPath({ home }), log.uncheckedBytes);

    it('leaves damage before the snapshot to the audit, after which no boot passes over it', async () => {
      rewrite(changed(LARGE, 42));
      const log = await openLog(home);
      log.distrust(await audit(log));
      expect(log.damage.unaccepted.message).to.match(/^line 42 /);
      await log.close();
      expect(await failureOf(openLog(home))).to.match(/line 42 /);
    });

    it('refuses a changed line without a cache, wherever it stands', async () => {
      // The last megabyte is checked by the boot itself, and begins at about line 966.
      for (const line of [1, 965, 966, 967]) {
        rmSync(inCache(), { recursive: true });
        rewrite(changed(LARGE, line));
        expect(await failureOf(openLog(home))).to.include(`line ${line} does not have the hash`);
      }
    });

    it('names the first damaged line, though the boot met a later one', async () => {
      rewrite(changed(changed(largeLog(LINES + 5), 42), LINES + 2));
      expect(await failureOf(openLog(home))).to.match(/line 42 /);
    });

    it('accepts damage that the snapshot hides, and then passes the audit, even after a crash', async () => {
      rewrite(changed(LARGE, 42));
      expect((await openAccepting(home)).head.seq).to.equal(LINES + 1);
      for (let boot = 0; boot < 2; boot++) {
        const log = await openLog(home);
        expect(log.damage).to.include({ count: 1, unaccepted: undefined });
        expect(await audit(log)).to.equal(undefined);
        await log.close();
      }
    });

    it('finds, and can accept, a line that is not JSON under a chain that was made to fit', async () => {
      let prev = '0'.repeat(64);
      const lines = LARGE.replace('step 42 x', 'step 42 "').split('\n').slice(0, -1);
      const rechained = lines.map((line) => {
        const text = `${line.slice(0, -66)}${prev}"}`;
        prev = sha256(text);
        return `${text}\n`;
      });
      rewrite(rechained.join(''));
      const log = await openLog(home);
      expect(await audit(log)).to.include({ line: 42 });
      await (await openAccepting(home)).close();
      expect(await audit(await openLog(home))).to.equal(undefined);
    });
  });
});
