import { Refusal } from '../shared/errors.ts';
import { BATCH_STEPS, LINK_WINDOW_BYTES } from '../shared/limits.ts';
import { append, type ScrubbedEvent, scrubEvent } from './append.ts';
import type { Session } from './session.ts';

interface Waiting {
  event: ScrubbedEvent;
  resolve(line: string): void;
  reject(error: unknown): void;
}

/**
 * Takes every step of `/step` and `/stream` to the core. Steps that wait together go as one group, and only one group
 * is on its way at a time. So no step can overtake an earlier one, even if that has to be sent again.
 */
export class StepQueue {
  private readonly session: Session;
  private waiting: Waiting[] = [];
  /** How many of the first waiting steps must each go alone. */
  private singles = 0;
  private busy = false;

  constructor(session: Session) {
    this.session = session;
  }

  /** Resolves to the step as logged, after all that were added before it. Rejects with a Refusal. */
  add(fields: { key?: string }): Promise<string> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ event: scrubEvent(this.session, 'task.step', fields), resolve, reject });
      if (!this.busy) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.busy = true;
    // Steps that arrive in this turn of the event loop go together. Those of one connection all arrive at once.
    await (this.session.hasOneConnection ? undefined : new Promise(setImmediate));
    while (this.waiting.length > 0) {
      const group = this.takeGroup();
      const events = group.map(({ event }) => event);
      try {
        const lines = await append(this.session, events);
        for (const [index, { resolve }] of group.entries()) resolve(lines[index] as string);
      } catch (error) {
        this.refuse(group, error);
      }
    }
    this.busy = false;
  }

  private takeGroup(): Waiting[] {
    if (this.singles > 0) {
      this.singles--;
      return this.waiting.splice(0, 1);
    }
    let count = 0;
    let chars = 0;
    for (const { event } of this.waiting) {
      chars += event.text.length;
      if (count === BATCH_STEPS || (count > 0 && chars > LINK_WINDOW_BYTES)) break;
      count++;
    }
    return this.waiting.splice(0, count);
  }

  private refuse(group: Waiting[], error: unknown): void {
    if (error instanceof Refusal && error.code === 'unavailable') {
      // The worker will send these again, so the steps behind them must not slip in first if the box resumes just now.
      for (const { reject } of [...group, ...this.waiting.splice(0)]) reject(error);
      this.singles = 0;
    } else if (group.length === 1) {
      group[0]?.reject(error);
    } else {
      // Nothing was written, and the cause may lie in one step, so each gets an answer of its own.
      this.waiting = [...group, ...this.waiting];
      this.singles = group.length;
    }
  }
}
