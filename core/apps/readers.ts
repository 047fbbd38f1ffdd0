import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ReaderStatus } from '../../shared/admin.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Change, EventOf, LogEvent } from '../../shared/events.ts';
import { MIB } from '../../shared/limits.ts';
import type { Checkpoints } from '../../shared/proofs.ts';
import type { Gap, StoredLine } from '../log/stored-log.ts';
import type { Journal } from '../state/journal.ts';
import type { TaskViews } from '../state/views.ts';
import { parseInSlices } from '../system/json/parse-in-slices.ts';
import { parseMembers, SMALL_JSON_BYTES } from '../system/json/skim.ts';
import type { Settings } from '../system/settings.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Vault } from '../vault/vault.ts';
import type { Apps } from './apps.ts';
import { Cursor } from './cursor.ts';
import { pace } from './pace.ts';
import { describeThrown } from './thrown.ts';
import type { App, LogReader, ReaderBox, StartTask } from './types.ts';
import { appAccess } from './vault-access.ts';

interface Parts {
  settings: Settings;
  journal: Journal;
  vault: Vault;
  secrets: TaskSecrets;
  apps: Apps;
  views: TaskViews;
  diff(task: string): Promise<Change[]>;
  proofs: { forApps: Checkpoints };
  startTask: StartTask;
  warn(message: string): void;
}

interface Running {
  /** Undefined for a reader that polls, since that is given no events. */
  cursor: Cursor | undefined;
  stop: AbortController;
  error?: string;
}

const ENVELOPE = ['seq', 'at', 'type', 'task', 'prev'];
const RETRY_MS = 5000;
const POLL_MS = 1000;
const BATCH_EVENTS = 5000;
/** An app holds a batch several times over, as events, lines and a request, for as long as its service takes to answer. */
const BATCH_BYTES = MIB;
/** A reader that has caught up waits this long, so that a busy log wakes it for batches and not for each commit. */
const GATHER_MS = 10;

/** Feeds the log to each app's readers. Each has a position and a loop of its own, so none waits for another. */
export class Readers {
  private readonly parts: Parts;
  private readonly running = new Map<LogReader, Running>();
  private readonly lines = new WeakMap<LogEvent, Buffer>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  start(): void {
    this.parts.apps.listeners.add(() => this.match());
    this.match();
  }

  status(): ReaderStatus[] {
    const { lines } = this.parts.journal.stored;
    return [...this.running].map(([{ name }, { cursor, error }]) => ({
      name,
      lagEvents: cursor ? lines - cursor.line : 0,
      error: error ?? cursor?.unsaved,
    }));
  }

  stop(): void {
    for (const { stop } of this.running.values()) stop.abort();
  }

  /** Runs exactly the readers of the apps that are loaded. */
  private match(): void {
    const { apps, settings, journal, warn } = this.parts;
    const wanted = new Map(
      [...apps.loaded.values()].flatMap(({ app }) => (app.logReaders ?? []).map((each) => [each, app])),
    );
    for (const [reader, { stop }] of this.running) {
      if (wanted.has(reader)) continue;
      stop.abort();
      this.running.delete(reader);
    }
    for (const [reader, app] of wanted) {
      if (this.running.has(reader)) continue;
      const cursor = reader.poll ? undefined : new Cursor(join(settings.home.cursors, reader.name), journal.stored);
      if (cursor?.problem) {
        const text = `The position of the log reader ${reader.name} ${cursor.problem}, so it starts again from the first event.`;
        warn(text);
        journal
          .retryUntilWritten(() =>
            journal.write(undefined, ['note', { track: 'apps', data: { restarted: reader.name }, text }]),
          )
          .catch((error) => warn(`That could not be noted in the log: ${messageOf(error)}`));
      }
      const running = { cursor, stop: new AbortController() };
      this.running.set(reader, running);
      this.feed(reader, running, this.boxFor(app, reader, running.stop.signal)).catch((error) =>
        warn(`The log reader ${reader.name} did not stop cleanly: ${messageOf(error)}`),
      );
    }
  }

  private async feed(reader: LogReader, running: Running, box: ReaderBox): Promise<void> {
    const { journal, secrets, warn } = this.parts;
    const log = journal.stored;
    const { cursor } = running;
    while (!box.signal.aborted) {
      try {
        if (cursor) await log.grown(cursor.line, box.signal);
        await (cursor ? this.deliver(reader, cursor, box) : reader.poll?.(box));
        running.error = undefined;
        if (!cursor) await sleep(POLL_MS);
        else if (cursor.line === log.lines) await sleep(GATHER_MS);
      } catch (cause) {
        if (box.signal.aborted) break;
        const error = secrets.scrubber().scrubAndCut(describeThrown(cause), 500);
        if (error !== running.error)
          warn(`The log reader ${reader.name} failed, and is tried every 5 seconds: ${error}`);
        running.error = error;
        await sleep(RETRY_MS);
      }
    }
    cursor?.close();
  }

  /** Gives the reader the next batch of events, together or one by one. */
  private async deliver(reader: LogReader, cursor: Cursor, box: ReaderBox): Promise<void> {
    const log = this.parts.journal.stored;
    const gap = log.gaps(cursor.line)[0];
    if (gap && gap.first <= cursor.line + 1) return this.skip(reader, cursor, gap);
    const batch: LogEvent[] = [];
    let last: StoredLine | undefined;
    let bytes = 0;
    const end = gap ? gap.first - 1 : log.lines;
    const worked = pace();
    for await (const page of log.pages(cursor.line, end, {}, BATCH_EVENTS)) {
      for (const line of page) {
        if (box.signal.aborted) return;
        if (reader.readBatch) {
          if (batch.length > 0 && bytes + line.bytes.length > BATCH_BYTES) break;
          batch.push(await this.parse(line, reader));
        } else {
          await reader.read?.(await this.parse(line, reader), box);
          cursor.advance(line.number, line.bytes);
        }
        bytes += line.bytes.length;
        last = line;
        await worked(line.bytes.length);
      }
      if (last !== page.at(-1) || bytes >= BATCH_BYTES) break;
    }
    // No line came, so those up to `end` are damaged ones that an admin has accepted. The reader is moved past them.
    if (!last) return end > cursor.line ? cursor.advance(end, log.line(end)) : undefined;
    if (!reader.readBatch) return;
    await reader.readBatch(batch, box);
    if (!box.signal.aborted) cursor.advance(last.number, last.bytes);
  }

  /** Takes a reader past lines that it can no longer be given, and puts that on record. */
  private async skip({ name }: LogReader, cursor: Cursor, { last, lastHash, file }: Gap): Promise<void> {
    const { journal, warn } = this.parts;
    const first = cursor.line + 1;
    const text = `The log reader ${name} was not given lines ${first}-${last}, because ${file} was taken away.`;
    await journal.write(undefined, ['note', { track: 'apps', data: { skipped: name, first, last }, text }]);
    warn(text);
    cursor.moveTo(last, lastHash);
  }

  private async parse({ bytes }: StoredLine, { fields }: LogReader): Promise<LogEvent> {
    let event: unknown;
    if (bytes.length <= SMALL_JSON_BYTES) event = JSON.parse(bytes.toString());
    else if (fields) event = parseMembers<Record<string, unknown>>(bytes, [...ENVELOPE, ...fields]);
    else event = await parseInSlices(bytes);
    this.lines.set(event as LogEvent, bytes);
    return event as LogEvent;
  }

  private async *reread(reader: LogReader, filter: Parameters<ReaderBox['events']>[0]): AsyncGenerator<LogEvent> {
    const { task, type, after = 0, before } = filter;
    const log = this.parts.journal.stored;
    const last = before === undefined ? log.lines : log.lineOfSeq(before - 1);
    const worked = pace();
    for await (const page of log.pages(log.lineOfSeq(after), last, { task, type })) {
      for (const line of page) {
        yield await this.parse(line, reader);
        await worked(line.bytes.length);
      }
    }
  }

  private async reached(name: string): Promise<number> {
    const log = this.parts.journal.stored;
    const cursor = [...this.running].find(([reader]) => reader.name === name)?.[1].cursor;
    if (!cursor) throw new Error(`No log reader that is named ${name} is given events.`);
    const position = cursor.line;
    // The line at the position may be unreadable, or in an archive that was taken away.
    const [last] = log.page(await log.startOfLast(1, position + 1, {}), {}, 1).lines;
    return last && last.number <= position ? (parseMembers<LogEvent>(last.bytes, ['seq']).seq ?? 0) : 0;
  }

  private boxFor(app: App, reader: LogReader, signal: AbortSignal): ReaderBox {
    const { journal, vault, views, diff } = this.parts;
    const log = journal.stored;
    let id: string | undefined;
    return {
      signal,
      checkpoints: this.parts.proofs.forApps,
      get id() {
        id ??= log.id;
        return id;
      },
      line: (event) => (this.lines.get(event) ?? log.line(log.lineOfSeq(event.seq))).toString(),
      events: (filter) => this.reread(reader, filter),
      reached: (name) => this.reached(name),
      *taskIds() {
        for (const [id] of journal.state.tasks) yield id;
      },
      *approvalIds() {
        for (const [id] of journal.state.approvals) yield id;
      },
      task(task) {
        const record = journal.state.tasks.peek(String(task));
        return record && structuredClone(views.view(record));
      },
      approval(id) {
        const record = journal.state.approvals.peek(String(id));
        if (!record) return undefined;
        const { approval } = journal.event<'approval.asked'>(record.line);
        return { ...approval, task: record.task, state: record.state, by: record.by };
      },
      // An event from elsewhere may lack its id.
      approvalState: (id) => journal.state.approvals.get(String(id))?.state,
      diff: async (task) => diff(task),
      start: (spec) => this.parts.startTask(app.name, spec),
      async note(data, task) {
        if (task !== undefined) views.record(task);
        await journal.write(task, ['note', { track: app.name, data: data ?? null }]);
      },
      async notes(task) {
        const notes: unknown[] = [];
        for await (const page of log.pages(0, log.lines, { task, type: 'note' })) {
          const own = page.filter(({ bytes }) => parseMembers<EventOf<'note'>>(bytes, ['track']).track === app.name);
          for (const { bytes } of own) notes.push(((await parseInSlices(bytes)) as EventOf<'note'>).data);
        }
        return notes;
      },
      ...appAccess(app, vault),
    };
  }
}
