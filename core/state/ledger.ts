/** Rounded so that ten costs of 0.1 make 1. */
export function addCents(a: number, b: number): number {
  return Math.min(Number((a + b).toPrecision(15)), Number.MAX_VALUE);
}

/** `tools` is held to `budgetCents`, toward which every cost counts. `models` is held to the cap on metered cost. */
export type Budget = 'tools' | 'models';

/** One task's money: what the log says that it has spent, and what is set aside for calls that are under way. */
export class Ledger {
  private readonly logged: Record<Budget, () => number>;
  private readonly holds = new Set<{ budget: Budget; cents: number }>();

  constructor(logged: Ledger['logged']) {
    this.logged = logged;
  }

  spent(budget: Budget): number {
    return this.logged[budget]();
  }

  /** What is spent, and what the calls under way may yet cost. */
  committed(budget: Budget): number {
    let held = 0;
    for (const hold of this.holds) if (hold.budget === budget) held += hold.cents;
    return addCents(this.spent(budget), held);
  }

  /** Sets money aside. Call what it returns once the real cost is in the log. */
  hold(budget: Budget, cents: number): () => void {
    const hold = { budget, cents };
    this.holds.add(hold);
    return () => void this.holds.delete(hold);
  }
}
