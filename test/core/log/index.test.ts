import { writeFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { seeded } from '../../../scripts/torture/random.ts';
import { chained, cleanups, folders, logPath, logText } from '../../support.ts';
import { draft, openAccepting, readAll } from './rig.ts';

/** More than one search looks at, and several marks for each common task. */
const LINES = 9000;
const TASKS = ['ta', 'ta', 'ta', 'tb', 'tc', undefined];
const TYPES = ['task.step', 'task.step', 'task.step', 'cost', 'from.elsewhere'];

function events(count: number, seed: number) {
  const random = seeded(seed);
  return Array.from({ length: count }, (_, n) => ({
    type: n % 4400 === 7 ? 'rare' : TYPES[random(TYPES.length)],
    task: n % 4300 === 9 ? 'trare' : TASKS[random(TASKS.length)],
    text: 'é'.repeat(random(50) === 0 ? 3000 : 3),
  }));
}

/** The readable lines, each with the highest seq up to it, by which a damaged log is searched. */
function modelOf(text: string) {
  let highest = 0;
  return text.split('\n').flatMap((line) => {
    if (!line.startsWith('{')) return [];
    const { seq, task, type } = JSON.parse(line);
    highest = Math.max(highest, seq);
    return [{ line, seq: highest, task, type }];
  });
}

const DAMAGE: Record<string, (lines: string[]) => void> = {
  'an intact log': () => {},
  'a log with accepted damage': (lines) => {
    lines.splice(8000, 0, lines[20], '');
    lines.splice(5000, 300);
    lines.splice(4095, 2, 'junk', 'junk');
    lines.splice(100, 0, 'junk');
    lines.splice(0, 1, 'junk');
  },
};

describe('the index, against a plain model', () => {
  const folder = folders();
  const defer = cleanups();

  for (const [name, damage] of Object.entries(DAMAGE)) {
    it(`answers as filtering every line would, on ${name}`, async () => {
      const home = folder();
      const lines = chained(events(LINES, 1)).split('\n');
      damage(lines);
      writeFileSync(logPath({ home }), lines.join('\n'));
      const log = await openAccepting(home);
      defer(() => log.close());
      await Promise.all(events(600, 2).map(({ type, task, text }) => log.append('', [draft(type, task, { text })])));
      const model = modelOf(logText({ home }));
      const { reader } = log;

      const maybe = (value) => fc.option(value, { nil: undefined, freq: 2 });
      const seq = fc.oneof(fc.nat(LINES + 700), fc.constantFrom(0, 1, 128, 4096, 4097, 5100, log.head.seq));
      const count = fc.oneof(fc.nat(5), fc.nat(LINES));
      const query = fc.record({
        task: maybe(fc.constantFrom('ta', 'tb', 'trare', 'tnone')),
        type: maybe(fc.constantFrom('task.step', 'cost', 'rare', 'none')),
        after: maybe(seq),
        before: maybe(seq),
        last: maybe(count),
        limit: maybe(count),
      });
      const property = fc.asyncProperty(query, async ({ after = 0, before = Infinity, last, limit, ...filter }) => {
        let wanted = model.filter(
          ({ seq, task, type }) =>
            seq > after && seq < before && task === (filter.task ?? task) && type === (filter.type ?? type),
        );
        if (last !== undefined) wanted = wanted.slice(Math.max(0, wanted.length - last));

        const end = reader.lineOfSeq(before - 1);
        const lastStart = last === undefined ? 0 : await reader.startOfLast(last, end + 1, filter);
        const got = await readAll(log, filter, Math.max(reader.lineOfSeq(after), lastStart), end, limit);
        expect(got).to.eql(wanted.slice(0, limit).map(({ line }) => line));
      });
      await fc.assert(property, { seed: 1, numRuns: 150 });
    });
  }
});
