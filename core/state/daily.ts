// The reducer's part for daily limits: what was spent on each of the latest UTC days, over all tasks.
import { addCents } from './ledger.ts';

/** A clock that is put back past midnight must still find that day's totals. */
const KEPT_DAYS = 3;

/** What spending is counted under. `raised` is what people have added to the limit of that name. */
export type Account = `${'tool' | 'upstream' | 'person' | 'raised'} ${string}`;

/** By day, as `2027-01-02`. */
export type DailyTotals = Map<string, Map<string, number>>;

export interface Raise {
  limit: string;
  day: string;
  cents: number;
}

export const dayOfStamp = (at: string): string => at.slice(0, 10);

/** The policy may write a name in any letter case. */
export const keyOf = (account: Account): string => account.toLowerCase();

export function addToDay(totals: DailyTotals, day: string, account: Account, cents: number): void {
  const ofDay = totals.get(day) ?? new Map<string, number>();
  const key = keyOf(account);
  totals.set(day, ofDay.set(key, addCents(ofDay.get(key) ?? 0, cents)));
  // The day that was met first goes, and not the earliest, so that a clock that once ran ahead does not push out today.
  if (totals.size > KEPT_DAYS) totals.delete(totals.keys().next().value as string);
}

/** A question can wait for days. A late yes must not bring its day back, since that would push out today's totals. */
export function raiseLimit(totals: DailyTotals, { limit, day, cents }: Raise, today: string): void {
  if (day >= today || totals.has(day)) addToDay(totals, day, `raised ${limit}`, cents);
}
