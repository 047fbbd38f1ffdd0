import type { EventOf } from '../../shared/events.ts';
import { type CostGroup, type CostRow, NO_KEY } from '../../shared/history.ts';
import { dayOf } from '../../shared/when.ts';
import type { Filter } from '../log/stored-log.ts';
import { isInRange } from '../log/time-spans.ts';
import { readMembers } from '../system/json/read-members.ts';
import { turns } from '../system/turns.ts';
import type { Journal } from './journal.ts';
import { addCents } from './ledger.ts';
import { isAmount, modelAmong, nameOf, type SpendingRow } from './spending.ts';

export interface CostQuery extends Pick<Filter, 'since' | 'until'> {
  by: CostGroup;
  withSeqs?: boolean;
  allows(row: SpendingRow): boolean;
}

type Members = Pick<EventOf<'cost'>, 'cents' | 'model' | 'tool' | 'key' | 'reported'>;

/** For a row that the range cuts through: what its lines within the range add up to. */
async function centsWithin({ stored, state }: Journal, row: SpendingRow, range: Filter): Promise<number> {
  const models = state.tasks.peek(row.task)?.models ?? [];
  async function* events(type: string, filter: Filter) {
    for await (const page of stored.pagesOrOutlines(row.firstLine - 1, row.lastLine, {
      ...filter,
      task: row.task,
      type,
    })) {
      for (const bytes of page) {
        const event = await readMembers<Members>(bytes, ['cents', 'model', 'tool', 'key', 'reported']);
        if (!event.reported) yield event;
      }
    }
  }
  // If the clock went back, the task's lines of another day may stand among the row's, so the times are bounded too.
  const within = {
    since: Math.max(range.since ?? row.earliest, row.earliest),
    until: Math.min(range.until ?? Number.POSITIVE_INFINITY, row.latest + 1),
  };
  let sum = 0;
  for await (const { cents, model, tool } of events('cost', within)) {
    const isOfRow = modelAmong(models, nameOf(model)) === row.model && nameOf(tool) === row.tool;
    if (isOfRow && isAmount(cents)) sum = addCents(sum, cents);
  }
  if (row.model !== undefined) return sum;
  const tools = new Map<unknown, string | undefined>();
  for await (const { key, tool } of events('tool.call', {})) tools.set(key, nameOf(tool));
  for await (const { key, cents } of events('tool.result', within)) {
    if (isAmount(cents) && tools.get(key) === row.tool) sum = addCents(sum, cents);
  }
  return sum;
}

type Sum = Pick<SpendingRow, 'cents' | 'firstLine' | 'lastLine'>;

function plus(sum: Sum | undefined, { cents, firstLine, lastLine }: Sum): Sum {
  return {
    cents: addCents(sum?.cents ?? 0, cents),
    firstLine: Math.min(sum?.firstLine ?? firstLine, firstLine),
    lastLine: Math.max(sum?.lastLine ?? lastLine, lastLine),
  };
}

async function seqOf({ stored }: Journal, line: number): Promise<number | undefined> {
  const bytes = stored.lineOrOutline(line);
  return bytes && (await readMembers<{ seq: number }>(bytes, ['seq'])).seq;
}

/** Days come in order, and all else with the largest sum first. */
export async function reportCosts(journal: Journal, query: CostQuery, signal: AbortSignal): Promise<CostRow[]> {
  const { state } = journal;
  const { by, since, until, allows } = query;
  const [firstDay, lastDay] = [since, until].map((time) => (time === undefined ? undefined : dayOf(time)));
  const isWanted = (day: string): boolean => day >= (firstDay ?? day) && day <= (lastDay ?? day);
  const sums = new Map<string, Sum>();
  const turn = turns();
  for (const [, row] of state.spending.entries(isWanted)) {
    if (turn.isOver()) await turn.next();
    if (signal.aborted) break;
    const { earliest, latest } = row;
    if (!isInRange(earliest, latest, query) || !allows(row)) continue;
    const isWhole = isInRange(earliest, earliest, query) && isInRange(latest, latest, query);
    const cents = isWhole ? row.cents : await centsWithin(journal, row, query);
    const key = row[by] ?? NO_KEY;
    if (cents > 0) sums.set(key, plus(sums.get(key), { cents, firstLine: row.firstLine, lastLine: row.lastLine }));
  }
  const rows: CostRow[] = [];
  for (const [key, { cents, firstLine, lastLine }] of sums) {
    if (turn.isOver()) await turn.next();
    if (signal.aborted) break;
    const seqs = query.withSeqs && {
      firstSeq: await seqOf(journal, firstLine),
      lastSeq: await seqOf(journal, lastLine),
    };
    rows.push({ key, cents, ...seqs });
  }
  return rows.sort((a, b) => (by === 'day' ? 0 : b.cents - a.cents) || (a.key < b.key ? -1 : 1));
}
