import { Refusal } from '../../shared/errors.ts';
import { KIB } from '../../shared/limits.ts';
import type { NewEvent } from '../state/journal.ts';

/** Events that come within this time share one fsync, so a build does not keep the disk busy with its record. */
const GATHER_MS = 30;
const RETRY_MS = 250;
/** With this much waiting for the disk, the task is held back. */
const BACKLOG_BYTES = 256 * KIB;

/** One task's events that tell of what has already happened. They are written in order, and none is ever dropped. */
export class Backlog {
  private events: NewEvent[] = [];
  private bytes = 0;
  private refused = false;
  private timer: NodeJS.Timeout | undefined;
  private writing: Promise<void> | undefined;
  private next: Promise<void> | undefined;
  private readonly write: (events: NewEvent[]) => Promise<unknown>;
  private readonly onChange: () => void;

  /** `onChange` is called whenever `isBehind` may have changed. */
  constructor(write: (events: NewEvent[]) => Promise<unknown>, onChange: () => void) {
    this.write = write;
    this.onChange = onChange;
  }

  /** Whether the log can't keep up, or has no room. */
  get isBehind(): boolean {
    return this.refused || this.bytes >= BACKLOG_BYTES;
  }

  add(event: NewEvent, bytes: number): void {
    this.events.push(event);
    this.bytes += bytes;
    this.timer ??= setTimeout(() => this.hurry(), GATHER_MS);
    if (!this.isBehind) return;
    this.onChange();
    this.hurry();
  }

  /** Starts to write what is waiting, unless the log has just refused it. */
  hurry(): void {
    if (!this.refused) this.attempt();
  }

  /** Resolves once all that was added so far is on disk, and rejects with the log's refusal. Undefined if it is there. */
  flush(): Promise<void> | undefined {
    if (!this.writing) {
      if (this.events.length > 0) this.writing = this.writeAll();
      return this.writing;
    }
    const again = () => {
      this.next = undefined;
      return this.flush();
    };
    this.next ??= this.writing.then(again, again);
    return this.next;
  }

  private attempt(): void {
    this.flush()?.catch((error) => {
      // After a refusal the events are still here, and a timer is set.
      if (!(error instanceof Refusal)) throw error;
    });
  }

  private async writeAll(): Promise<void> {
    const { events, bytes } = this;
    this.events = [];
    this.stopTimer();
    try {
      await this.write(events);
      this.bytes -= bytes;
      this.refused = false;
    } catch (error) {
      this.events = events.concat(this.events);
      this.refused = true;
      this.stopTimer();
      this.timer = setTimeout(() => this.attempt(), RETRY_MS).unref();
      throw error;
    } finally {
      this.writing = undefined;
      this.onChange();
    }
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}
