import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/errors.ts';
import type { EventFields, EventOf, Task } from '../../shared/events.ts';
import { MIB } from '../../shared/limits.ts';
import { type Spec, specSchema } from '../../shared/spec.ts';
import type { TaskRow } from '../../shared/task-standing.ts';
import type { FilesRecord } from '../files/types.ts';
import { parseMembers } from '../system/json/skim.ts';
import type { Home } from '../system/paths.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Journal } from './journal.ts';
import type { LiveTask } from './live-task.ts';
import type { TaskRecord } from './records.ts';

type Creation = EventFields['task.created'];

const CACHE_BYTES = 8 * MIB;

/** Fills in what a spec from elsewhere leaves out. */
const DEFAULTS = { ...specSchema.parse({ title: '-' }), title: '' };

/** Puts a task together from its record and the lines that the record names. */
export class TaskViews {
  private readonly journal: Journal;
  private readonly secrets: TaskSecrets;
  private readonly home: Home;
  private readonly live: ReadonlyMap<string, LiveTask>;
  private readonly created: LRUCache<string, Creation>;

  constructor(
    journal: Journal,
    secrets: TaskSecrets,
    home: Home,
    live: ReadonlyMap<string, LiveTask>,
    cacheEntries: number,
  ) {
    this.journal = journal;
    this.secrets = secrets;
    this.home = home;
    this.live = live;
    this.created = new LRUCache({ max: cacheEntries, maxSize: CACHE_BYTES });
  }

  /** Throws a 404 if there is none. */
  record(id: string): TaskRecord {
    const record = this.journal.state.tasks.get(id);
    if (!record) throw new Refusal('not_found', `There is no task ${id}. List them with: boxlog tasks`);
    return record;
  }

  spec(record: TaskRecord): Spec {
    return this.creation(record).spec;
  }

  layers({ layersLine }: TaskRecord): string[] {
    return layersLine === 0 ? [] : (this.journal.event<'task.state'>(layersLine).layers ?? []);
  }

  summary({ summaryLine }: TaskRecord): string | undefined {
    if (summaryLine === 0) return undefined;
    const event = this.textsOf(summaryLine);
    return event.summary ?? event.text;
  }

  ending({ endLine }: TaskRecord): EventOf<'task.state'> | undefined {
    return endLine === 0 ? undefined : this.journal.event(endLine);
  }

  row(record: TaskRecord): TaskRow {
    const { id, state, costCents, createdAt, updatedAt, stepLine } = record;
    return {
      id,
      state,
      title: this.creation(record).spec.title,
      costCents,
      createdAt,
      updatedAt,
      step: stepLine === 0 ? undefined : this.textsOf(stepLine).text,
      summary: this.summary(record),
      error: this.ending(record)?.error,
    };
  }

  view(record: TaskRecord): Task {
    const { id, keep } = record;
    const { spec, user, base, who } = this.creation(record);
    const live = record.live && this.live.get(id);
    return {
      ...spec,
      ...this.row(record),
      user,
      base,
      who,
      layers: this.layers(record),
      keep,
      ...(live && { socket: this.home.brokerSocket(id), brokerPid: live.brokerPid, usage: live.quota.usage() }),
    };
  }

  /** The spec and the layers are read from the log only if they are used. */
  forFiles(record: TaskRecord): FilesRecord {
    const views = this;
    return {
      id: record.id,
      state: record.state,
      keep: record.keep,
      keepEvents: record.keepEvents,
      endedAt: record.updatedAt,
      hasFolder: record.hasFolder,
      get spec() {
        const logged = views.spec(record);
        // A task's real paths are lost only together with its files, and those then say so.
        return views.secrets.restoredSpec(record.id, logged) ?? logged;
      },
      get layers() {
        return views.layers(record);
      },
    };
  }

  private textsOf(line: number): { summary?: string; text?: string } {
    const { journal } = this;
    // An outline keeps no plain step, so its text is gone once its archive is taken away.
    const bytes = journal.stored.gapAt(line) ? journal.stored.lineOrOutline(line) : journal.line(line);
    return bytes ? parseMembers(bytes, ['summary', 'text']) : {};
  }

  private creation({ id, createdLine }: TaskRecord): Creation {
    let creation = this.created.get(id);
    if (!creation) {
      const { stored } = this.journal;
      const line = stored.lineOrOutline(createdLine) ?? stored.line(createdLine);
      const { spec, user = `box-${id}`, base, who }: EventOf<'task.created'> = JSON.parse(line.toString());
      creation = { spec: { ...DEFAULTS, ...spec }, user, base, who };
      this.created.set(id, creation, { size: line.length });
    }
    return creation;
  }
}
