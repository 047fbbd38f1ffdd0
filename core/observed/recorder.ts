import { Refusal } from '../../shared/errors.ts';
import { formatSize } from '../../shared/sizes.ts';
import type { Draft } from '../log/appender.ts';
import type { Line } from '../log/line.ts';
import type { Journal, NewEvent } from '../state/journal.ts';
import { chargeFor, type LiveTask } from '../state/live-task.ts';
import { Allowance, CONTENT_PART, SHARES, type Share, shareOf } from './allowance.ts';
import { Backlog } from './backlog.ts';

/**
 * Folded events are written after this long, and before a step. The time doubles every so many rounds, or a long build
 * would spend the end of its share in minutes.
 */
const FOLD_MS = { first: 1000, longest: 60_000 };
const ROUNDS_TO_DOUBLE = 60;

/** The field of each event that holds what the task, or its model, said. */
const CONTENT: Record<string, string> = { exec: 'argv', 'model.call': 'input', 'model.result': 'output' };
/** Events that have the same value in this field can be folded into one. */
const FOLDED_BY: Record<string, string> = { exec: 'path', 'net.blocked': 'host' };

function withoutContent(event: NewEvent): NewEvent {
  const [type, fields] = event;
  const content = CONTENT[type];
  return content ? ([type, { ...fields, [content]: undefined }] as NewEvent) : event;
}

interface Measured {
  event: NewEvent;
  /** Scrubbed with the secrets as they are now, so an event that waits is drafted again. */
  drafts: Draft[];
  share: Share;
  bytes: number;
}

export interface RecorderHooks {
  /** Called whenever `mustHold` may have changed. */
  holdChanged(): void;
  /** A share is spent. Called once, with a sentence for the task's `error`. */
  stop(error: string): void;
}

/** Writes the events that the box has seen of one task, and holds them to its allowance. */
export class Recorder {
  private readonly allowance: Allowance;
  private readonly backlog: Backlog;
  private readonly folds = new Map<string, { event: NewEvent; fields: { count: number }; bytes: number }>();
  private foldTimer: NodeJS.Timeout | undefined;
  private foldRounds = 0;
  private stopped = false;
  private readonly task: LiveTask;
  private readonly journal: Journal;
  private readonly hooks: RecorderHooks;

  constructor(task: LiveTask, journal: Journal, hooks: RecorderHooks) {
    this.task = task;
    this.journal = journal;
    this.hooks = hooks;
    this.allowance = new Allowance(task.quota);
    this.backlog = new Backlog(async (events) => journal.append(task.id, task.drafts(...events)), hooks.holdChanged);
  }

  /** The task must not go on while this is true: its events can't be written, or it is being stopped. */
  get mustHold(): boolean {
    return this.stopped || this.backlog.isBehind;
  }

  /** Whether the share is past the point at which its events lose their content and fold. */
  isShort(share: Share): boolean {
    return this.allowance.isShort(share);
  }

  /** For what the task is about to do. If the share is spent, this stops the task and throws a 429. */
  checkRoom(share: Share): void {
    if (!this.allowance.isSpent(share)) return;
    this.stop(share);
    throw new Refusal('over_quota', this.whyStopped(share));
  }

  /**
   * Writes the events as adjacent lines, without their content if the spec or the allowance says so, and even past the
   * end of a share. Resolves once they are on disk. Rejects with the log's refusal if none is, and then charges nothing.
   */
  async write(...events: NewEvent[]): Promise<Line[]> {
    const fitted = events.map((event) => {
      const fit = this.fit(event);
      this.allowance.charge(fit.share, fit.bytes);
      return fit;
    });
    this.backlog.hurry();
    try {
      const lines = await this.journal.append(
        this.task.id,
        fitted.flatMap(({ drafts }) => drafts),
      );
      for (const { share } of fitted) if (this.allowance.isSpent(share)) this.stop(share);
      return lines;
    } catch (error) {
      for (const { share, bytes } of fitted) this.allowance.refund(share, bytes);
      throw error;
    }
  }

  /** For what has already happened: it is written soon, or folded, and waits in memory while the disk is full. */
  add(seen: NewEvent): void {
    const fitted = this.fit(seen);
    const { event, share } = fitted;
    if (this.isShort(share) && FOLDED_BY[event[0]]) this.fold(event);
    else this.queue(fitted);
    if (this.allowance.isSpent(share)) this.stop(share);
  }

  /** Starts to write what was added, so that it stands before whatever the task appends next. */
  hurry(): void {
    this.backlog.hurry();
  }

  /** Resolves once all that was added is on disk, and rejects with the log's refusal. Undefined if it is there. */
  flush(): Promise<void> | undefined {
    if (this.folds.size > 0) this.unfold();
    return this.backlog.flush();
  }

  private measure(event: NewEvent): Measured {
    const drafts = this.task.drafts(event);
    return { event, drafts, share: shareOf(event[0]), bytes: chargeFor(drafts) };
  }

  private queue({ event, share, bytes }: Measured): void {
    this.allowance.charge(share, bytes);
    this.backlog.add(event, bytes);
  }

  /** The event as it may be written. The first one to lose its content is preceded by a note that says so. */
  private fit(whole: NewEvent): Measured {
    const share = shareOf(whole[0]);
    if (!this.isShort(share)) {
      const measured = this.measure(this.task.spec.record.content ? whole : withoutContent(whole));
      if (this.allowance.admitsContent(share, measured.bytes)) return measured;
      const text = `From here on, ${SHARES[share].name} are recorded in short: they have used ${CONTENT_PART * 100}% of their allowance.`;
      const data = { share, shareBytes: this.allowance.bytesOf(share), content: false };
      this.queue({ ...this.measure(['note', { track: 'allowance', data, text }]), share });
    }
    return this.measure(withoutContent(whole));
  }

  /** A fold is charged when it begins, so the share also bounds how many there are in memory. */
  private fold([type, seen]: NewEvent): void {
    const by = FOLDED_BY[type] as string;
    const value = (seen as Record<string, unknown>)[by];
    const key = `${type} ${value}`;
    let fold = this.folds.get(key);
    if (!fold) {
      const fields = { [by]: value, count: 0 };
      const event = [type, fields] as NewEvent;
      fold = { event, fields, bytes: this.measure(event).bytes };
      this.folds.set(key, fold);
      this.allowance.charge(shareOf(type), fold.bytes);
      this.foldTimer ??= setTimeout(() => this.unfold(), this.nextFoldMs());
    }
    fold.fields.count++;
  }

  private nextFoldMs(): number {
    return Math.min(FOLD_MS.first * 2 ** Math.floor(this.foldRounds++ / ROUNDS_TO_DOUBLE), FOLD_MS.longest);
  }

  private unfold(): void {
    clearTimeout(this.foldTimer);
    this.foldTimer = undefined;
    for (const { event, bytes } of this.folds.values()) this.backlog.add(event, bytes);
    this.folds.clear();
  }

  private whyStopped(share: Share): string {
    const size = formatSize(this.allowance.bytesOf(share));
    return `The task was stopped: the record of its ${SHARES[share].name} has used up its allowance of ${size}. A larger --quota gives it more.`;
  }

  private stop(share: Share): void {
    if (this.stopped) return;
    this.stopped = true;
    this.hooks.holdChanged();
    this.hooks.stop(this.whyStopped(share));
  }
}
