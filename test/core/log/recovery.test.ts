import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { LogDamaged } from '../../../core/log/log.ts';
import { stateReducer } from '../../../core/state/reducer.ts';
import { Ledger } from '../../../scripts/torture/ledger.ts';
import { seeded } from '../../../scripts/torture/random.ts';
import { chained, folders, sha256 } from '../../support.ts';
import { failureOf, openAccepting, openLog, readAll, step, steps } from './rig.ts';
import { SimDisk } from './sim-disk.ts';

const wholeLines = (bytes: Buffer): Buffer => bytes.subarray(0, bytes.lastIndexOf('\n') + 1);

describe('recovery', () => {
  let home: string;
  const folder = folders();
  before(() => {
    home = folder();
  });

  function diskWith(contents: Buffer | string) {
    const disk = new SimDisk(seeded(1));
    const path = join(home, 'log.jsonl');
    const put = (bytes: Buffer | string) => disk.put(path, Buffer.from(bytes));
    put(contents);
    return { disk, put, stored: () => disk.contents(path) };
  }

  it('survives a cut at every byte of a batch with multi-byte text', async () => {
    const whole = Buffer.from(chained(steps(3, '日本語 👩‍👩‍👧 ñ')));
    for (let cut = 0; cut <= whole.length; cut++) {
      const kept = wholeLines(whole.subarray(0, cut));
      const { disk, stored } = diskWith(whole.subarray(0, cut));
      const log = await openLog(home, { disk });
      expect(stored().equals(kept), `the lines before byte ${cut}`).to.equal(true);
      expect(log.tornTail?.bytes ?? 0).to.equal(cut - kept.length);
      expect(disk.contents(log.tornTail?.savedAs).equals(whole.subarray(kept.length, cut))).to.equal(true);
      const ledger = new Ledger();
      ledger.acknowledged.set('next', (await log.append('', [step('next')]))[0].seq);
      disk.cutPower();
      expect((await openLog(home, { disk })).tornTail).to.equal(undefined);
      ledger.judge(stored());
    }
  });

  it('takes a line and a torn tail that are each longer than one read', async () => {
    const text = chained([...steps(1), ...steps(1, 'é'.repeat(1_500_000)), ...steps(1)]);
    const { disk, stored } = diskWith(text + 'x'.repeat(2_500_000));
    const log = await openLog(home, { disk });
    expect(disk.contents(log.tornTail.savedAs).length).to.equal(2_500_000);
    expect(sha256(stored())).to.equal(sha256(text));
    expect(log.state).to.eql([1, 2, 3]);
  });

  it('opens a log that begins with no prev, and chains on from its last line', async () => {
    const lines = ['{"seq":1,"type":"hello","who":"x"}', '{ "type": "note", "seq": 2, "big": 9007199254740993 }'];
    const { disk } = diskWith(`${lines.join('\n')}\n`);
    const [line] = await (await openLog(home, { disk })).append('', [step('next')]);
    expect(line.event).to.include({ seq: 3, prev: sha256(lines[1]) });
    expect((await readAll(await openLog(home, { disk }))).slice(0, 2)).to.eql(lines);
  });

  /** Damage, detect, accept, append, reopen. Returns the first refusal, if there was one, and the seq appended. */
  async function story(contents: Buffer, reducer = {}) {
    const { disk, stored } = diskWith(contents);
    const refusal = await openLog(home, { disk, ...reducer }).then(
      () => undefined,
      (error) => (error instanceof LogDamaged ? error.message : Promise.reject(error)),
    );
    if (refusal) expect(stored().equals(contents), 'a refused log is unchanged').to.equal(true);
    const [{ seq }] = await (await openAccepting(home, { disk, ...reducer })).append('', [step('next')]);
    const reopened = await openLog(home, { disk, ...reducer });
    const kept = wholeLines(contents);
    expect(stored().subarray(0, kept.length).equals(kept), 'no complete line is cut').to.equal(true);
    const served = (await readAll(reopened)).map((line) => JSON.parse(line));
    expect(served.at(-1)).to.include({ seq, text: 'next' });
    expect(reopened.damage.count > 0).to.equal(refusal !== undefined);
    return { refusal, seq };
  }

  const TEN = chained(steps(10));
  const edited = (edit: (lines: string[]) => unknown): string => {
    const lines = TEN.split('\n');
    edit(lines);
    return lines.join('\n');
  };
  const replaced = (line: number, from: string | RegExp, to: string) =>
    edited((lines) => lines.splice(line - 1, 1, lines[line - 1].replace(from, to)));

  const DAMAGE: [name: string, log: string | Buffer, says: RegExp, noteSeq: number][] = [
    ['changed text', replaced(5, 'é', 'e'), /line 5 does not have the hash that line 6/, 11],
    ['a changed prev', replaced(5, /"prev":"./, '"prev":"x'), /line 4 does not have the hash that line 5/, 11],
    ['a removed prev', replaced(5, /,"prev":"\w+"/, ''), /line 5 has no prev/, 11],
    ['a prev that is an object', replaced(10, /"prev":"\w+"/, '"prev":{"toString":1}'), /line 10 gives as prev/, 11],
    ['a removed line', edited((lines) => lines.splice(4, 1)), /line 5 has seq 6 where 5/, 11],
    ['a removed first line', edited((lines) => lines.shift()), /line 1 has seq 2 where 1/, 11],
    ['a doubled line', edited((lines) => lines.splice(4, 0, lines[4])), /line 6 has seq 5 where 6/, 11],
    ['swapped lines', edited((lines) => lines.splice(4, 2, lines[5], lines[4])), /line 5 has seq 6/, 11],
    ['joined lines', edited((lines) => lines.splice(4, 2, lines[4] + lines[5])), /line 5 is not a JSON object/, 11],
    ['a line of zeros', replaced(5, /.+/, '\0'.repeat(4096)), /line 5 is not a JSON object/, 11],
    ['a line that is null', replaced(5, /.+/, 'null'), /line 5 is not a JSON object/, 11],
    ['a raised seq', replaced(5, '"seq":5', '"seq":500'), /line 5 has seq 500/, 501],
    ['a seq too large to go on from', replaced(5, '"seq":5', '"seq":9007199254740991'), /line 5 has seq 9/, 11],
    ['a last line that is cut but ends in a newline', replaced(10, /"text.+/, ''), /line 10 is not a JSON/, 11],
    [
      'a last line that is not UTF-8',
      Buffer.from(TEN).fill(0xff, Buffer.from(TEN).lastIndexOf('é'), Buffer.from(TEN).lastIndexOf('🚲')),
      /line 10 is not a JSON/,
      11,
    ],
    ['damage before a torn tail', `${replaced(5, 'é', 'e')}{"seq":11`, /line 5 /, 11],
    ['CRLF line ends', TEN.replaceAll('\n', '\r\n'), /line 1 ends in CRLF/, 11],
    ['a BOM', `\ufeff${TEN}`, /line 1 begins with a byte order mark/, 11],
    ['a blank last line', `${TEN}\n`, /line 11 is empty/, 11],
  ];
  for (const [name, log, says, noteSeq] of DAMAGE) {
    it(`names ${name}, and goes on once that is accepted`, async () => {
      const { refusal, seq } = await story(Buffer.from(log));
      expect(refusal).to.match(says);
      expect(seq).to.equal(noteSeq + 1);
    });
  }

  for (const [where, from, to] of [
    ['before it', '🚲 2 ', '🚲 two '],
    ['in the same line', 'changed', 'changed again'],
    ['after it', '🚲 8 ', '🚲 eight '],
    ['in the note that accepted it', '"security"', '"security","x":1'],
    ['after that note', '"later"', '"sooner"'],
  ]) {
    it(`does not pass over new damage for accepted damage: ${where}`, async () => {
      const { disk, put, stored } = diskWith(replaced(5, 'é', 'changed'));
      await (await openAccepting(home, { disk })).append('', [step('later'), step('last')]);
      put(stored().toString().replace(from, to));
      expect(await failureOf(openLog(home, { disk }))).to.match(/is damaged/);
      await openAccepting(home, { disk });
      expect((await openLog(home, { disk })).head.seq).to.equal(14);
    });
  }

  it('takes any bytes spliced into a log, and notices any change before its last line', async () => {
    const whole = Buffer.from(TEN);
    const piece = fc.oneof(fc.uint8Array(), fc.constantFrom('\n', '\r\n', '"', '}\n', '9'), fc.json());
    const splice = fc.tuple(fc.nat(whole.length), fc.nat(400), fc.array(piece, { maxLength: 4 }));
    const property = fc.asyncProperty(splice, async ([at, removed, pieces]) => {
      const parts = [whole.subarray(0, at), ...pieces.map((part) => Buffer.from(part)), whole.subarray(at + removed)];
      const lines = wholeLines(Buffer.concat(parts));
      const { refusal } = await story(Buffer.concat(parts));
      const vouchedFor = wholeLines(lines.subarray(0, -1));
      if (!refusal) expect(whole.subarray(0, vouchedFor.length).equals(vouchedFor)).to.equal(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('takes any bytes as a log', async () => {
    const lines = fc.array(fc.oneof(fc.uint8Array(), fc.constant('\n'), fc.json()));
    const property = fc.asyncProperty(lines, async (parts) => {
      await story(Buffer.concat(parts.map((part) => Buffer.from(part))));
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it("builds the core's state from events whose fields hold anything", async () => {
    const odd = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.constantFrom({ toString: 1 }, true, 'done', 'security', 'ta'),
    );
    const some = (names: string, value) =>
      fc.record(Object.fromEntries(names.split(' ').map((name) => [name, value])), { requiredKeys: [] });
    const inner = fc.oneof(odd, some('id call workspace summary acceptedDamage totalBytes line key', odd));
    const type = fc.constantFrom(
      ...'task.created task.state task.step tool.call tool.result approval.asked approval.answered cost keep note'.split(
        ' ',
      ),
    );
    const event = fc.tuple(type, some('at spec state layers key data approval id cents track reported', inner));
    const property = fc.asyncProperty(fc.array(event), async (events) => {
      const log = chained([
        { type: 'task.created', task: 'ta' },
        ...events.map(([type, fields]) => ({ type, task: 'ta', ...fields })),
      ]);
      expect((await story(Buffer.from(log), { reducer: stateReducer })).refusal).to.equal(undefined);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
