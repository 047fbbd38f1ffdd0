import type { ErrorCode } from '../shared/errors.ts';
import type { RefusalCounts } from '../shared/events.ts';

/** This many refusals in a period are reported one by one, so that a task's end counts its last. The rest go together. */
const SINGLE_REPORTS = 20;
const PERIOD_MS = 20;

/** Tells the core how many requests were refused, without letting a flood of refusals keep it busy. */
export class RefusalReports {
  private readonly report: (counts: RefusalCounts) => void;
  private inPeriod = 0;
  private unreported: RefusalCounts = {};

  constructor(report: (counts: RefusalCounts) => void) {
    this.report = report;
  }

  add(code: ErrorCode): void {
    if (this.inPeriod++ === 0) setTimeout(() => this.endPeriod(), PERIOD_MS).unref();
    if (this.inPeriod <= SINGLE_REPORTS) this.report({ [code]: 1 });
    else this.unreported[code] = (this.unreported[code] ?? 0) + 1;
  }

  private endPeriod(): void {
    if (this.inPeriod > SINGLE_REPORTS) this.report(this.unreported);
    this.inPeriod = 0;
    this.unreported = {};
  }
}
