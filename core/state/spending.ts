// The reducer's part for cost reports: one row for each day, task, and model or tool.
import type { Tokens } from '../../shared/events.ts';
import type { Launcher } from '../../shared/people.ts';
import { dayOf } from '../../shared/when.ts';
import type { Line } from '../log/line.ts';
import type { Shelf, ShelfRules } from '../log/shelf.ts';
import { addCents } from './ledger.ts';

/** Who reported the cost: the box's meter, a tool, or the task's worker. */
export const COST_KINDS = ['metered', 'tool', 'worker'] as const;
export const TOKEN_KINDS = ['input', 'output', 'cacheRead', 'cacheWrite'] as const;

/** What one line adds to a task's cost. */
export interface Charge {
  kind: (typeof COST_KINDS)[number];
  cents: number;
  model?: string;
  tool?: string;
  /** For a tool's result: the line of its call, which names the tool. */
  callLine?: number;
}

export interface SpendingRow {
  day: string;
  task: string;
  person: string | undefined;
  launcher: Launcher | undefined;
  model: string | undefined;
  tool: string | undefined;
  cents: number;
  /** With these, a report on part of the day can tell whether it must read the row's lines, and which they are. */
  earliest: number;
  latest: number;
  firstLine: number;
  lastLine: number;
}

interface Totals {
  cents: Partial<Record<Charge['kind'], number>>;
  tokens: Tokens;
}

/** Over the whole log: under EVERYONE, and for each launcher under `spenderOf`. */
export type SpendingTotals = Map<string, Totals>;

export const EVERYONE = '';

/** A name can be given out again, so the uid is part of it. */
export const spenderOf = ({ name, uid }: { name: string; uid?: number }): string => `${uid} ${name}`;

function totalsOf(spent: SpendingTotals, launcher: Launcher | undefined): Totals[] {
  return (launcher ? [EVERYONE, spenderOf(launcher)] : [EVERYONE]).map((key) => {
    if (!spent.has(key)) spent.set(key, { cents: {}, tokens: {} });
    return spent.get(key) as Totals;
  });
}

/** A task chooses its models' names, and each name costs the core a row. */
const NAME_CHARS = 200;
const MODELS_PER_TASK = 50;
const OTHER_MODELS = '(other)';

/** What a cost is summed under, given the models that have rows of their own for its task. */
export const modelAmong = (models: string[], name: string | undefined): string | undefined =>
  name === undefined || models.includes(name) ? name : OTHER_MODELS;

export const SPENDING_RULES: ShelfRules<SpendingRow> = { labelsOf: ({ day }) => [day] };

export const nameOf = (name: unknown): string | undefined =>
  typeof name === 'string' && name !== '' ? name.slice(0, NAME_CHARS).toWellFormed() : undefined;

export const isAmount = (value: unknown): value is number => typeof value === 'number' && value > 0;

export function addCharge(
  { spending, spent }: { spending: Shelf<SpendingRow>; spent: SpendingTotals },
  { id: task, person, launcher, models }: { id: string; models: string[] } & Pick<SpendingRow, 'person' | 'launcher'>,
  { at, time, number }: Line,
  { kind, cents, model: named, tool, callLine = number }: Charge,
): void {
  if (named !== undefined && models.length < MODELS_PER_TASK && !models.includes(named)) models.push(named);
  const model = modelAmong(models, named);
  for (const totals of totalsOf(spent, launcher)) totals.cents[kind] = addCents(totals.cents[kind] ?? 0, cents);
  // The box's own times are in UTC. One from elsewhere may name another zone.
  const day = Number.isNaN(time) ? 'unknown' : /^\d{4}-\d\d-\d\dT.*Z$/.test(at) ? at.slice(0, 10) : dayOf(time);
  const key = JSON.stringify([day, task, model, tool]);
  const row =
    spending.edit(key) ??
    spending.add(key, {
      day,
      task,
      person,
      launcher,
      model,
      tool,
      cents: 0,
      earliest: time,
      latest: time,
      firstLine: callLine,
      lastLine: number,
    });
  row.cents = addCents(row.cents, cents);
  row.earliest = Math.min(row.earliest, time);
  row.latest = Math.max(row.latest, time);
  row.firstLine = Math.min(row.firstLine, callLine);
  row.lastLine = number;
}

export function addTokens(spent: SpendingTotals, launcher: Launcher | undefined, tokens: Tokens | undefined): void {
  for (const { tokens: totals } of tokens ? totalsOf(spent, launcher) : []) {
    for (const kind of TOKEN_KINDS) {
      const count = tokens?.[kind];
      if (isAmount(count)) totals[kind] = Math.min((totals[kind] ?? 0) + count, Number.MAX_VALUE);
    }
  }
}
