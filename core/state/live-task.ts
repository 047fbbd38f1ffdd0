import { Refusal } from '../../shared/errors.ts';
import type { RefusalCounts } from '../../shared/events.ts';
import { envelopeBytes } from '../../shared/line.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import type { Spec } from '../../shared/spec.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import type { Journal, NewEvent } from './journal.ts';
import { Ledger } from './ledger.ts';
import { type Happening, nextPhase, type Phase } from './phase.ts';
import { Quota } from './quota.ts';
import type { LiveRecord, TaskRecord } from './records.ts';

export function chargeFor(drafts: Draft[]): number {
  let bytes = 0;
  for (const { type, task = '', fields } of drafts) bytes += envelopeBytes(type, task) + fields.length;
  return bytes;
}

export function hasEnded(id: string): Refusal {
  return new Refusal('conflict', `Task ${id} has ended.`);
}

/** A task that has not ended, as its own requests meet it: its quota, and whether it may still write. */
export class LiveTask {
  readonly id: string;
  readonly spec: Spec;
  readonly record: TaskRecord;
  readonly live: LiveRecord;
  readonly quota: Quota;
  readonly ledger = new Ledger({ tools: () => this.record.costCents, models: () => this.live.metered.cents });
  readonly refused: RefusalCounts = {};
  /** The spans of its traces that were not logged, since the core started. */
  droppedSpans = 0;
  brokerPid: number | undefined;
  private current: Phase = 'ready';
  private readonly end = new AbortController();
  private readonly journal: Journal;

  constructor(record: TaskRecord, spec: Spec, journal: Journal) {
    this.id = record.id;
    this.spec = spec;
    this.record = record;
    this.live = record.live as LiveRecord;
    this.quota = new Quota(this.live.totalBytes ?? spec.quota.totalBytes, spec.quota.stepBytes);
    this.journal = journal;
  }

  /** For its events. */
  get scrubber(): Scrubber {
    return this.journal.scrubberOf(this.id);
  }

  get phase(): Phase {
    return this.current;
  }

  /** Whether it may write. */
  get isOpen(): boolean {
    return this.current === 'ready' || this.current === 'working';
  }

  /** Whether its end is under way, or on disk. */
  get isEnding(): boolean {
    return !this.isOpen && this.current !== 'suspended';
  }

  /** Aborts when its phase becomes `ended`. */
  get ended(): AbortSignal {
    return this.end.signal;
  }

  /** Only the task's Lifecycle calls this. */
  advance(happening: Happening): void {
    this.current = nextPhase(this.current, happening);
    if (this.current === 'ended') this.end.abort();
  }

  checkOpen(): void {
    if (this.isEnding) throw hasEnded(this.id);
    if (!this.isOpen) throw new Refusal('unavailable', 'The core is stopping; retry once it is back.');
  }

  /** For new steps, calls and questions, which the kill switch holds too. */
  checkRunning(): void {
    this.checkOpen();
    if (this.journal.isPaused) throw new Refusal('unavailable', 'The box is paused; retry after it is resumed.');
  }

  drafts(...events: NewEvent[]): Draft[] {
    return events.map((event) => this.journal.draft(this.id, event));
  }

  /** Writes lines that the task's request caused, and charges it for them. Throws a 429 if they do not fit. */
  append(drafts: Draft[]): Promise<Line[]> {
    const bytes = chargeFor(drafts);
    this.quota.check(bytes);
    return this.quota.charge(bytes, this.journal.append(this.id, drafts));
  }

  /** As `append`, for what has already happened and so is written even past the quota. */
  appendAlways(drafts: Draft[]): Promise<Line[]> {
    return this.quota.charge(chargeFor(drafts), this.journal.append(this.id, drafts));
  }
}
