import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { CORE_TRACKS, type Envelope, type EventFields, type EventOf, type EventType } from '../../shared/events.ts';
import { encodeFields } from '../../shared/fields.ts';
import { WrittenJson } from '../../shared/json/write.ts';
import { MIB } from '../../shared/limits.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import type { Draft } from '../log/appender.ts';
import type { Head } from '../log/chain.ts';
import type { Line } from '../log/line.ts';
import type { Log } from '../log/log.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { parseMembers } from '../system/json/skim.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import { isDiskTrouble } from './disk-trouble.ts';
import type { State } from './records.ts';

/** An event's type and own fields. */
export type NewEvent = { [T in EventType]: [type: T, fields: EventFields[T]] }[EventType];

/** Marks the field that `draft` fills with its `large` value. It is written as a zero byte, which no JSON holds. */
export const LARGE_VALUE = new WrittenJson('\0');

const RETRY_MS = 250;
const BOOT_WAIT_MS = 3000;
const CACHE_BYTES = 16 * MIB;

/** The log in terms of events: the core writes its own through here, scrubbed, and reads any back. */
export class Journal {
  readonly stored: StoredLog;
  readonly state: State;
  /** Masks put in so far, by the core and by brokers. */
  masks = 0;
  /** The kill switch is on, and its note is not on disk yet. */
  hasUnloggedPause = false;
  /** Why the latest write was refused, until one succeeds. */
  problem: string | undefined;
  private readonly log: Log<State>;
  private readonly secrets: TaskSecrets;
  private readonly hotLines: LRUCache<number, Buffer>;
  private readonly waiters = new Set<() => void>();

  constructor(log: Log<State>, secrets: TaskSecrets, cacheEntries: number) {
    this.log = log;
    this.stored = log.reader;
    this.state = log.state;
    this.secrets = secrets;
    this.hotLines = new LRUCache({ max: cacheEntries, maxSize: CACHE_BYTES, sizeCalculation: (line) => line.length });
    log.listeners.add((lines) => {
      this.problem = undefined;
      if (this.waiters.size === 0 || lines.every((line) => line.type === 'task.step')) return;
      this.wakeWaiters();
    });
  }

  get isPaused(): boolean {
    return this.state.paused || this.hasUnloggedPause;
  }

  get head(): Head {
    return this.log.head;
  }

  /** Calls `listener` after each commit has been applied, with how long the disk took. */
  onCommit(listener: (lines: Line[], seconds: number) => void): void {
    this.log.listeners.add(listener);
  }

  /** Resolves once every append made so far has settled. */
  settled(): Promise<void> {
    return this.log.settled();
  }

  /** As `write`, for events that are scrubbed already. With none, it waits for the task's earlier lines. */
  append(task: string, drafts: Draft[]): Promise<Line[]> {
    const written = this.log.append(task, drafts);
    written.catch(this.noteProblem);
    return written;
  }

  /** For the events of a task, or of the box itself. Ask anew in each turn of the event loop. */
  scrubberOf(task: string | undefined): Scrubber {
    return this.secrets.scrubber(task);
  }

  /**
   * Append it in the same turn of the event loop: the secrets may have grown by the next. `large` is scrubbed JSON that
   * takes the place of the field whose value is LARGE_VALUE.
   */
  draft(task: string | undefined, [type, fields]: NewEvent, large?: Buffer): Draft {
    const scrubber = this.scrubberOf(task);
    let { result: text, masks } = scrubber.counting(() => encodeFields(type, fields, scrubber));
    // A log's id is the hash of its first line. Boxes that are set up together can write the same note at the same
    // moment, so a random member keeps their ids apart.
    if (this.log.head.lines === 0 && type === 'note' && CORE_TRACKS.includes(fields.track))
      text += `,"log":"${randomUUID()}"`;
    this.masks += masks;
    if (!large) return { type, task, fields: Buffer.from(text) };
    const [before = '', after = ''] = text.split(LARGE_VALUE.text);
    const outline = Buffer.from(`{${before}null${after}}`);
    return { type, task, fields: Buffer.concat([Buffer.from(before), large, Buffer.from(after)]), outline };
  }

  /** Resolves once the events are on disk, as adjacent lines, and applied. Rejects with a Refusal if none is. */
  async write(task: string | undefined, ...events: NewEvent[]): Promise<Line[]> {
    return this.append(
      task ?? '',
      events.map((event) => this.draft(task, event)),
    );
  }

  /** For what has happened and must be told: tries `write` again until the disk has room for it. */
  async retryUntilWritten<T>(write: () => Promise<T>): Promise<T> {
    for (; ; await sleep(RETRY_MS)) {
      try {
        return await write();
      } catch (error) {
        if (!isDiskTrouble(error)) throw error;
      }
    }
  }

  /** Waits for writes that are being retried, but not for ever: a boot on a full disk must still come up and serve reads. */
  async waitBriefly(writes: Promise<unknown>): Promise<void> {
    await Promise.race([writes, sleep(BOOT_WAIT_MS, undefined, { ref: false })]);
  }

  /** A stored line or, if its archive was taken away, what the outline has of it. */
  line(number: number): Buffer {
    let line = this.hotLines.get(number);
    if (!line) {
      // With no stand-in, `line` throws the refusal that names the archive.
      line = this.standIn(number) ?? this.stored.line(number);
      this.hotLines.set(number, line);
    }
    return line;
  }

  event<T extends EventType>(number: number): EventOf<T> {
    return JSON.parse(this.line(number).toString());
  }

  /** Has `until` try its tests again, after a change that is not in the log. */
  wakeWaiters(): void {
    for (const check of this.waiters) check();
  }

  /** Resolves to true once `test` holds, or to false after `limitMs`. It is tried again after any event but a step. */
  until(test: () => boolean, limitMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      if (test()) return resolve(true);
      const finish = (held: boolean): void => {
        clearTimeout(timer);
        this.waiters.delete(check);
        resolve(held);
      };
      const check = (): void => {
        if (test()) finish(true);
      };
      const timer = limitMs === undefined ? undefined : setTimeout(finish, limitMs, false);
      this.waiters.add(check);
    });
  }

  private readonly noteProblem = ({ message }: Error): void => {
    this.problem = message;
  };

  /**
   * What the outline has of a line whose archive was taken away. An outline keeps a call without its input, output and
   * `prev`. Such a line is withheld from a live task, which would take it for the whole result.
   */
  private standIn(number: number): Buffer | undefined {
    const kept = this.stored.gapAt(number) && this.stored.lineOrOutline(number);
    if (!kept) return undefined;
    const { task = '', prev } = parseMembers<Envelope>(kept, ['task', 'prev']);
    return prev === undefined && this.state.tasks.peek(task)?.live ? undefined : kept;
  }
}
