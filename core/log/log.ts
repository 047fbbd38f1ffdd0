import { dirname } from 'node:path';
import { messageOf } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { type Disk, type DiskFile, realDisk } from '../system/disk.ts';
import { Appender, type Draft } from './appender.ts';
import type { Archive } from './archive/archive.ts';
import { type ClosingHooks, LogCloser } from './archive/close-log.ts';
import { clearOverlap, restoreOutlines } from './archive/recover.ts';
import { sketchLog } from './audit.ts';
import { copyRun } from './backup.ts';
import { Cache } from './cache.ts';
import { acceptance, type Damage, type DamageRecord, type Head } from './chain.ts';
import { IndexedLog } from './indexed-log.ts';
import type { Line } from './line.ts';
import { LogFile } from './log-file.ts';
import { type Progress, type Reducer, type Replayed, rebuild, SMALL_LOG_BYTES, type Source } from './replay.ts';
import { cutTornTail, type TornTail } from './torn-tail.ts';

export interface LogOptions<State> {
  path: string;
  cacheFolder: string;
  reducer: Reducer<State>;
  /** Open a log with damage that no note has accepted. The caller must then write that note. */
  acceptDamage?: boolean;
  /** The log can no longer be trusted to match what was acknowledged: exit. */
  broken(error: Error): void;
  progress?: Progress;
  disk?: Disk;
}

export class LogDamaged extends Error {
  constructor(path: string, damage: Damage) {
    super(
      `${path} is damaged: ${damage.message}. Nothing was changed. Restore a backup, ` +
        'or go on with the damage on record: boxlog serve --accept-damage',
    );
  }
}

/** An unfinished task cannot go on without its lines: its keys, for one, would be forgotten. */
function findNeededGap<State>({ log, reducer }: Source<State>, state: State): Damage | undefined {
  for (const archive of log.archives) {
    if (!archive.isMissing) continue;
    const task = archive.neededOutline().contents.label.unfinished.find((id) => reducer.isUnfinished(state, id));
    if (task === undefined) continue;
    const message = `${archive.packed.path} is missing, and has lines of task ${task}, which has not ended`;
    return { line: archive.label.start.lines + 1, message };
  }
  return undefined;
}

/** A snapshot is worth writing once the log has grown this much since the last. */
const SNAPSHOT_AFTER_BYTES = 4 * MIB;

/** The open log and the state that follows from it. The one way through: append, fsync, apply, answer. */
export class Log<State> {
  readonly state: State;
  readonly reader: IndexedLog;
  readonly damage: DamageRecord;
  /** How much of the log this boot did not check in full. The audit checks that much in the background. */
  readonly uncheckedBytes: number;
  /** Called after each commit has been applied. */
  readonly listeners = new Set<(lines: Line[], seconds: number) => void>();
  readonly file: LogFile;
  tornTail: TornTail | undefined;
  /** Archives that this boot moved out of the way, because log.jsonl is an earlier copy that lacks their lines. */
  superseded: string[] = [];
  private readonly options: LogOptions<State>;
  private readonly cache: Cache;
  private readonly indexFile: DiskFile;
  private readonly closer: LogCloser;
  private readonly appender: Appender;
  private snapshotBytes: number;
  private sketchedBytes = 0;
  private isSketching = false;

  /** Throws LogDamaged or ArchiveDamaged before it changes anything. Once it resolves, all that the log holds is on disk. */
  static async open<State>(options: LogOptions<State>): Promise<Log<State>> {
    const { path, cacheFolder, reducer, progress, acceptDamage = false, disk = realDisk } = options;
    const log = LogFile.open(disk, path, 'create');
    for (const archive of log.archives) if (!archive.isMissing) archive.packed.checkEnd();
    const cache = new Cache(cacheFolder, reducer.format);
    const source = { log, end: log.endOfLines(), indexFile: cache.openIndex(disk), reducer, progress };
    // With `acceptDamage`, the caller writes a note that accepts exactly the damage that this boot finds. So such a
    // boot ignores the snapshot and checks every line.
    const replayed = await rebuild(source, acceptDamage, () => cache.readSnapshot(log));
    // A snapshot that this boot did not use must not be used by the next: it does not match the new index, and it would
    // hide any damage that was just found.
    if (replayed.snapshotBytes === 0) cache.dropSnapshot();
    const { damage } = replayed.chain;
    if (damage.unaccepted) damage.unaccepted = { ...damage.unaccepted, message: log.explain(damage.unaccepted) };
    damage.unaccepted ??= findNeededGap(source, replayed.state);
    if (damage.unaccepted && !acceptDamage) throw new LogDamaged(path, damage.unaccepted);
    const tornTail = await cutTornTail(disk, log, path, source.end);
    // A killed core can leave lines that are only in the page cache, and they are about to be served.
    try {
      await log.sync();
      disk.syncFolder(dirname(path));
    } catch (error) {
      throw new Error(`fsync of ${path} failed (${messageOf(error)}). Check its disk, and mount it anew.`);
    }
    const superseded = clearOverlap(disk, log);
    if (!damage.unaccepted) await restoreOutlines(disk, log, reducer);
    return Object.assign(new Log(options, source, replayed, cache), { tornTail, superseded });
  }

  private constructor(options: LogOptions<State>, source: Source<State>, replayed: Replayed<State>, cache: Cache) {
    this.cache = cache;
    this.options = options;
    this.file = source.log;
    this.indexFile = source.indexFile;
    this.state = replayed.state;
    this.damage = replayed.chain.damage;
    this.uncheckedBytes = replayed.uncheckedBytes;
    this.snapshotBytes = replayed.snapshotBytes;
    const sketchPath = cache.cutSketches(replayed.index.salt, replayed.snapshotBytes) ? cache.sketchPath : undefined;
    this.reader = new IndexedLog(source.log, source.indexFile, replayed.index, replayed.chain.head, sketchPath);
    this.appender = new Appender(source.log, replayed.chain.head, {
      committed: (lines, seconds) => this.apply(lines, seconds),
      broken: options.broken,
    });
    this.closer = new LogCloser(options.disk ?? realDisk, source.log, this.appender);
  }

  get head(): Head {
    return this.appender.head;
  }

  /** See Appender.append. By the time it resolves, the state includes these lines. */
  append(lane: string, drafts: Draft[]): Promise<Line[]> {
    return this.appender.append(lane, drafts);
  }

  settled(): Promise<void> {
    return this.appender.settled();
  }

  /** `note` must append a `security` note with the given `data`. Later boots then pass over the damage. */
  async acceptDamage(note: (data: object) => Promise<unknown>): Promise<void> {
    await note(acceptance(this.damage));
    this.damage.unaccepted = undefined;
  }

  /**
   * For damage that the audit found after the boot. It drops the snapshot, so that the next boot finds the damage too.
   */
  distrust(damage: Damage): void {
    this.damage.first ??= damage;
    this.damage.unaccepted = damage;
    this.cache.dropSnapshot();
  }

  /** Closes the lines so far as an archive, while appends go on. One call at a time. See LogCloser. */
  async archive(hooks: ClosingHooks): Promise<Archive> {
    const old = this.file.own;
    const archive = await this.closer.close(hooks);
    await this.closer.letWritersOn();
    // An earlier snapshot ends within the archive, and would be of no use once that is taken away.
    this.snapshotBytes = 0;
    this.saveSnapshot();
    // Last, since freeing a large file keeps the disk busy, and the snapshot's fsyncs block the event loop.
    (old.closeInBackground ?? old.close).call(old);
    return archive;
  }

  /** Saves the state if that would shorten the next boot. A failure costs only that time, so it is not an error. */
  saveSnapshot(): void {
    const { head, damage } = this;
    const { reducer } = this.options;
    reducer.tidy(this.state);
    this.reader.index.tidy();
    if (head.bytes <= SMALL_LOG_BYTES || damage.unaccepted) return;
    if (head.bytes - this.snapshotBytes < SNAPSHOT_AFTER_BYTES && !this.reader.wasRebuilt) return;
    const index = this.reader.index.save();
    const unindexed = this.file.archives.filter(({ isUnindexed }) => isUnindexed).map(({ name }) => name);
    const state = reducer.save(this.state);
    if (!index || !this.cache.writeSnapshot({ head, damage, index, unindexed, state })) return;
    this.snapshotBytes = head.bytes;
    this.reader.wasRebuilt = false;
  }

  /** Has the sketches brought up to date, if that is worth a process. A failure only leaves searches slower. */
  async sketch(): Promise<void> {
    const { sketches } = this.reader;
    const { bytes } = this.head;
    if (!sketches || this.isSketching || bytes - this.sketchedBytes < SMALL_LOG_BYTES) return;
    this.isSketching = true;
    await sketchLog(this.options.path, bytes, sketches).catch(() => {});
    this.sketchedBytes = bytes;
    this.isSketching = false;
  }

  /** Copies every committed line of log.jsonl from the open file, whether or not that still has a name. */
  copyTo(path: string): Promise<void> {
    return copyRun(this.file, this.file.start.bytes, this.head.bytes, path);
  }

  async close(): Promise<void> {
    await this.settled();
    this.saveSnapshot();
    this.file.close();
    this.indexFile.close();
  }

  private apply(lines: Line[], seconds: number): void {
    for (const line of lines) this.options.reducer.apply(this.state, line);
    this.reader.add(lines);
    for (const listener of this.listeners) listener(lines, seconds);
  }
}
