// Finds the result of a call and the call of a result, however far apart they lie.
import { isCall, isResult, type Partner, RESULT_TYPES } from '../../../shared/story.ts';
import { skimLine } from '../../log/line.ts';
import type { Gist } from './gist.ts';
import type { Reading } from './read.ts';

/** A search goes back this many calls at a time, since most results are near their calls. */
const CALLS_AT_ONCE = 200;

/** A gist, and the number of its line. */
export interface Placed extends Gist {
  line: number;
}

function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** Lines that are all of one task and type. Each that has a partner gets it in `found`. */
async function search(reading: Reading, task: string, own: Placed[], found: Map<Placed, Placed>): Promise<void> {
  const ownType = (own[0] as Placed).item.type;
  const isForward = isCall(ownType);
  const type = isForward ? RESULT_TYPES[ownType] : ownType.replace('result', 'call');
  const bySlot = groupBy(own, ({ slot }) => slot);
  const isDone = () => reading.isAbandoned || own.every((one) => found.has(one));
  const among = (after: number, last: number) =>
    reading.each(after, last, { task, type }, async (line) => {
      const gist = await reading.gist(line);
      const asking = bySlot.get(gist?.slot);
      if (!gist || !asking) return false;
      for (const one of asking) {
        const known = found.get(one)?.line;
        const isNearer = isForward
          ? line.number > one.line && known === undefined
          : line.number < one.line && line.number > (known ?? 0);
        if (isNearer) found.set(one, { ...gist, line: line.number });
      }
      return isForward && isDone();
    });

  const lines = own.map(({ line }) => line);
  if (isForward) return among(Math.min(...lines), reading.end);
  for (let last = Math.max(...lines); last > 0 && !isDone(); ) {
    const after = await reading.stored.startOfLast(CALLS_AT_ONCE, last + 1, { task, type });
    await among(after, last);
    last = after;
  }
}

/** The partner of each of a task's calls and results that has one. */
export async function findPartners(reading: Reading, task: string, own: Placed[]): Promise<Map<Placed, Placed>> {
  const found = new Map<Placed, Placed>();
  // A call that was refused before it ran has only a result, which then names the tool itself.
  const paired = own.filter(({ item: { type, name } }) => isCall(type) || (isResult(type) && name === undefined));
  for (const ofType of groupBy(paired, ({ item }) => item.type).values()) await search(reading, task, ofType, found);
  return found;
}

/** Passes over a seq that is no call or result, or whose task `allows` refuses. */
export async function partnersOf(reading: Reading, seqs: number[], allows: (task: string) => boolean) {
  const asked: (Placed & { task: string })[] = [];
  for (const seq of new Set(seqs)) {
    const after = reading.stored.lineOfSeq(seq - 1);
    await reading.each(after, Math.min(after + 1, reading.end), {}, async (line) => {
      const task = line.seq === seq ? skimLine(line.number, line.bytes)?.task : undefined;
      const gist = task !== undefined && allows(task) && (await reading.gist(line));
      if (gist) asked.push({ ...gist, line: line.number, task });
    });
  }
  const partners: Partner[] = [];
  for (const [task, own] of groupBy(asked, (one) => one.task)) {
    for (const [one, { item }] of await findPartners(reading, task, own)) {
      const { seq, at, type, name, failed } = item;
      partners.push({ of: one.item.seq, seq, at, type, ...(isCall(type) ? { name } : { ok: !failed }) });
    }
  }
  return partners;
}
