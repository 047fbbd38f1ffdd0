import type { Ranking } from '../../../shared/review.ts';
import { addCents } from '../ledger.ts';
import { isAmount } from '../spending.ts';

/** Names that come after so many others are only summed. */
const MOST_NAMES = 5000;
const NAME_CHARS = 300;
const ROWS = 100;

/** Sums numbers by name, in bounded memory. It takes any values, since a line from elsewhere may hold any. */
export class Tally<Field extends string> {
  private readonly sums = new Map<string, Record<Field, number>>();
  private others: Record<Field, number> | undefined;
  private readonly fields: readonly [Field, ...Field[]];

  /** Rows are ranked by the first field. */
  constructor(...fields: [Field, ...Field[]]) {
    this.fields = fields;
  }

  add(name: unknown, values: Partial<Record<Field, unknown>>): void {
    const whole = typeof name === 'string' ? name : '(none)';
    // A slice of a string would keep all of it in memory.
    const key = whole.length <= NAME_CHARS ? whole : `${Buffer.from(whole.slice(0, NAME_CHARS))}…`;
    if (this.sums.has(key) || this.sums.size < MOST_NAMES) this.sums.set(key, this.plus(this.sums.get(key), values));
    else this.others = this.plus(this.others, values);
  }

  ranking(): Ranking<Record<Field, number>> {
    const [by] = this.fields;
    const ranked = [...this.sums].sort(([, a], [, b]) => b[by] - a[by]);
    return {
      rows: ranked.slice(0, ROWS).map(([name, sums]) => ({ name, ...sums })),
      others: ranked.slice(ROWS).reduce((others, [, sums]) => this.plus(others, sums), this.others),
    };
  }

  private plus(sums: Record<Field, number> | undefined, values: Partial<Record<Field, unknown>>) {
    const total = {} as Record<Field, number>;
    for (const field of this.fields) total[field] = addPositive(sums?.[field] ?? 0, values[field]);
    return total;
  }
}

export function addPositive(sum: number, value: unknown): number {
  return isAmount(value) ? addCents(sum, value) : sum;
}
