import type { Approval, Change, LogEvent, Task } from '../../shared/events.ts';
import type { Checkpoints } from '../../shared/proofs.ts';
import type { SpecInput } from '../../shared/spec.ts';
import type { Upstream } from '../../shared/upstream.ts';

export type { Approval, Change, LogEvent, Task } from '../../shared/events.ts';
export type { Checkpoints, SpecInput, Upstream };

export type StartTask = (app: string, spec: SpecInput) => Promise<Task>;

/** The default export of an app's module. Apps are trusted and run in the core. */
export interface App {
  name: string;
  tools?: Tool[];
  logReaders?: LogReader[];
  upstreams?: Upstream[];
  /** The vault names that `box.secret` may read. Their values are hidden, whatever the name. */
  secrets?: string[];
  /** The vault names that `box.setting` may read: plain values, such as a site's address. */
  settings?: string[];
}

// biome-ignore lint/suspicious/noExplicitAny: the tool's own JSON Schema decides the input's type
export interface Tool<Input = any> {
  name: string;
  description: string;
  /** A JSON Schema. Input that does not fit is a failed result. */
  input?: Record<string, unknown>;
  /** The vault names that `ctx.secret` may read. Their values are hidden, whatever the name. */
  secrets?: string[];
  /** The vault names that `ctx.setting` may read: plain values, such as a site's address. */
  settings?: string[];
  /** Whether a call that a crash cut off may run again with the same `ctx.key`. */
  idempotent?: boolean;
  /** US cents, known before the run. */
  cost?(input: Input): number | Promise<number>;
  /** Details for the person who is asked when the cost would pass the budget. */
  approval?(input: Input): { payee?: string; purpose?: string } | Promise<{ payee?: string; purpose?: string }>;
  run(input: Input, ctx: ToolContext): unknown;
}

export interface ToolContext {
  /** `<task>.<key>`: the same on every run of one call, to pass on as an idempotency key. */
  key: string;
  task: Task;
  /** Aborts when the task ends. */
  signal: AbortSignal;
  /** Throws if the tool did not declare the name or the vault lacks it. */
  secret(name: string): string;
  /** A plain vault value, or undefined if it is not set. Throws if the tool did not list the name in `settings`. */
  setting(name: string): string | undefined;
  /** Logs a step. One that is over the task's limits is dropped, and does not fail the call. */
  log(text: string, data?: unknown): Promise<void>;
  /** Records a cost beyond what `cost(input)` announced. */
  cost(cents: number, what: string): Promise<void>;
  ask(question: string): Promise<boolean>;
  /** Starts a task, as an admin could. Its `task.created` names this app. Rejects if the spec is refused. */
  start(spec: SpecInput): Promise<Task>;
}

/**
 * Gets every event in order from the first, at least once, across restarts. Its position is saved after each call
 * that returns. A call that throws is made again after 5 seconds, starting at the same event.
 */
export interface LogReader {
  name: string;
  /** The members that it looks at, besides the envelope. Others may be left out, which spares the core parsing them. */
  fields?: string[];
  read?(event: LogEvent, box: ReaderBox): unknown;
  /** Up to 5,000 events or about 1 MiB at a time; a larger line comes alone. */
  readBatch?(events: LogEvent[], box: ReaderBox): unknown;
  /** In place of those two, for work that needs no events: is called a second after its last call returned. */
  poll?(box: ReaderBox): unknown;
}

export interface ReaderBox {
  /** 16 hex digits, stable for this log: the start of its first line's SHA-256. */
  readonly id: string;
  /** Aborts when the app is disabled or the core stops. */
  signal: AbortSignal;
  /** Signed checkpoints of the log, and proofs between them. */
  checkpoints: Checkpoints;
  /** The stored text of an event that this reader was given, without the newline. */
  line(event: LogEvent): string;
  /**
   * Reads the log again: the events with a seq above `after` and below `before`, with this reader's `fields`. Those of
   * an archive that was taken away are left out.
   */
  events(filter: { task?: string; type?: string; after?: number; before?: number }): AsyncIterable<LogEvent>;
  /** The seq of the last event that the reader of this name has dealt with, or 0 if the log has no such event. */
  reached(reader: string): Promise<number>;
  /** Every task of the log, oldest first. There may be very many, so let other work go between them. */
  taskIds(): Iterable<string>;
  /** As `taskIds`, for approvals. */
  approvalIds(): Iterable<string>;
  /** The task as it stands now, which may be ahead of the reader. */
  task(id: string): Task | undefined;
  /** The same for an approval. */
  approval(id: string): Approval | undefined;
  /** Only its state, which takes no reading of the log. */
  approvalState(id: string): Approval['state'] | undefined;
  diff(id: string): Promise<Change[]>;
  /** Starts a task, as an admin could. Its `task.created` names this app. Rejects if the spec is refused. */
  start(spec: SpecInput): Promise<Task>;
  /** Writes a `note` on the track of the app's name. Resolves once it is on disk. */
  note(data: unknown, task?: string): Promise<void>;
  /** This app's notes, oldest first, all or about one task: memory that lasts as long as the log. */
  notes(task?: string): Promise<unknown[]>;
  /** A vault value, or undefined if it is not set. Throws if the app did not list the name in `secrets`. */
  secret(name: string): string | undefined;
  /** As `secret`, for a name in `settings`. */
  setting(name: string): string | undefined;
}
