import { dayOf } from '../../shared/when.ts';
import { type Account, keyOf } from '../state/daily.ts';
import type { Journal } from '../state/journal.ts';
import { addCents } from '../state/ledger.ts';
import type { Policy } from './policy.ts';

interface Parts {
  journal: Journal;
  policy: Policy;
  apps: { list(): { name: string; tools: string[] }[] };
}

/** How one daily limit stands. */
export interface DailyStanding {
  name: string;
  day: string;
  /** The policy's, with what people have added for the day. */
  limitCents: number;
  spentCents: number;
  /** With what the calls under way, of any task, may yet cost. */
  committedCents: number;
}

const overlap = (some: Account[], others: Account[]): boolean =>
  some.some((one) => others.some((other) => keyOf(one) === keyOf(other)));

/** The policy's `dailyCents`. A name stands for the app, the upstream and the person that have it. */
export class DailyLimits {
  /** Called when a hold is released. */
  readonly listeners = new Set<() => void>();
  private readonly parts: Parts;
  private readonly holds = new Set<{ accounts: Account[]; cents: number }>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** The limits that money spent under these accounts counts toward. */
  over(accounts: Account[]): DailyStanding[] {
    const applies = (name: string): boolean => overlap(this.accountsOf(name), accounts);
    return Object.keys(this.parts.policy.current.dailyCents)
      .filter(applies)
      .map((name) => this.standing(name));
  }

  /** Sets money aside. Call what it returns once the real cost is in the log. */
  hold(accounts: Account[], cents: number): () => void {
    const hold = { accounts, cents };
    this.holds.add(hold);
    return () => {
      this.holds.delete(hold);
      for (const listener of this.listeners) listener();
    };
  }

  spentToday(): Record<string, number> {
    return Object.fromEntries(
      Object.keys(this.parts.policy.current.dailyCents).map((name) => [name, this.standing(name).spentCents]),
    );
  }

  private accountsOf(name: string): Account[] {
    const apps = this.parts.apps.list().filter((app) => app.name.toLowerCase() === name.toLowerCase());
    const tools = apps.flatMap(({ tools }) => tools).map((tool): Account => `tool ${tool}`);
    return [`person ${name}`, `upstream ${name}`, ...tools];
  }

  private standing(name: string): DailyStanding {
    const { journal, policy } = this.parts;
    const day = dayOf(Date.now());
    const total = (account: Account): number => journal.state.daily.get(day)?.get(keyOf(account)) ?? 0;
    const accounts = this.accountsOf(name);
    const spentCents = accounts.map(total).reduce(addCents, 0);
    const held = [...this.holds].filter((hold) => overlap(hold.accounts, accounts));
    const limitCents = addCents(policy.current.dailyCents[name] ?? 0, total(`raised ${name}`));
    return {
      name,
      day,
      limitCents,
      spentCents,
      committedCents: held.reduce((sum, { cents }) => addCents(sum, cents), spentCents),
    };
  }
}

/** The accounts that a task's spending through a tool or an upstream goes to. */
export function accountsFor({ person }: { person: string | undefined }, through: Account): Account[] {
  return person === undefined ? [through] : [through, `person ${person}`];
}
