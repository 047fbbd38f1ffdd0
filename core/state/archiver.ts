import { lstatSync } from 'node:fs';
import type { ReaderStatus } from '../../shared/admin.ts';
import { messageOf, Refusal } from '../../shared/errors.ts';
import type { ArchiveInfo, ArchiveList } from '../../shared/history.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Archive } from '../log/archive/archive.ts';
import type { Log } from '../log/log.ts';
import { jobRunner } from '../system/threads.ts';
import type { Integrity } from './integrity.ts';
import type * as jobs from './jobs.ts';
import type { State } from './records.ts';

interface Parts {
  log: Log<State>;
  integrity: Integrity;
  readers: { status(): ReaderStatus[] };
  warn(message: string): void;
}

const LOOK_EVERY_MS = 250;
const RETRY_MS = 60_000;

const inThread = jobRunner<typeof jobs>();

/** Closes the log so far as an archive: when asked, or when it has reached the policy's size. */
export class Archiver {
  private readonly parts: Parts;
  private readonly oneAtATime = new Semaphore(1);
  private writing: { done: Float64Array; totalBytes: number } | undefined;
  /** The size at which the policy has the log archived, if it has one. */
  private limit = (): number | undefined => undefined;
  /** Why the last attempt at that size failed. */
  private problem: string | undefined;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  list(): ArchiveList {
    const { writing } = this;
    const problem = this.unarchivedBytes() >= (this.limit() ?? Number.POSITIVE_INFINITY) ? this.problem : undefined;
    const live = this.liveIds();
    const progress = writing && { doneBytes: writing.done[0] as number, totalBytes: writing.totalBytes };
    return { archives: this.parts.log.file.archives.map((archive) => this.describe(archive, live)), progress, problem };
  }

  /** Resolves to undefined if log.jsonl has fewer bytes than `leastBytes` once its turn has come. */
  archive(leastBytes = 1): Promise<ArchiveInfo | undefined> {
    const { log, integrity } = this.parts;
    return this.oneAtATime.run(async () => {
      const totalBytes = this.unarchivedBytes();
      if (totalBytes < leastBytes) return undefined;
      this.checkCanArchive();
      const done = new Float64Array(new SharedArrayBuffer(8));
      this.writing = { done, totalBytes };
      try {
        const archive = await log.archive({
          write: (order) => inThread('writeArchiveDrafts', order, done),
          beforeRename: () => integrity.checkFile(),
          renamed: () => integrity.adoptFile(),
        });
        this.problem = undefined;
        return this.describe(archive);
      } finally {
        this.writing = undefined;
      }
    });
  }

  /** Archives whenever log.jsonl has as many bytes as `limit` gives. */
  watch(limit: () => number | undefined): void {
    this.limit = limit;
    const look = async (): Promise<void> => {
      let waitMs = LOOK_EVERY_MS;
      try {
        const bytes = limit();
        if (bytes !== undefined) await this.archive(bytes);
      } catch (error) {
        if (this.problem !== messageOf(error)) this.parts.warn(`${messageOf(error)} It is tried again each minute.`);
        this.problem = messageOf(error);
        waitMs = RETRY_MS;
      }
      setTimeout(look, waitMs).unref();
    };
    setTimeout(look, LOOK_EVERY_MS).unref();
  }

  private unarchivedBytes(): number {
    const { head, file } = this.parts.log;
    return head.bytes - file.start.bytes;
  }

  private checkCanArchive(): void {
    const { damage, file } = this.parts.log;
    if (damage.unaccepted) {
      throw new Refusal('conflict', `Nothing was archived, because the log is damaged: ${damage.unaccepted.message}.`);
    }
    if (lstatSync(file.places.log, { throwIfNoEntry: false })?.isSymbolicLink()) {
      const why = `Nothing was archived, because ${file.places.log} is a link, and the new file would take its place.`;
      throw new Refusal('conflict', `${why} Put the whole home on that disk instead.`);
    }
  }

  private liveIds(): Set<string> {
    return new Set([...this.parts.log.state.tasks.values('live')].map(({ id }) => id));
  }

  private describe(
    { label: { start, end }, packed, packedBytes, outline, isUnindexed }: Archive,
    live = this.liveIds(),
  ): ArchiveInfo {
    const neededBy = outline?.contents.label.unfinished.filter((id) => live.has(id)) ?? [...live];
    const { log, readers } = this.parts;
    const behind = readers.status().filter(({ lagEvents }) => lagEvents > log.head.lines - end.lines);
    const unreadBy = behind.map(({ name }) => name);
    const lines = { first: start.lines + 1, last: end.lines };
    const needsRestart = (isUnindexed && packedBytes !== undefined) || undefined;
    const bytes = end.bytes - start.bytes;
    return { ...lines, file: packed.path, bytes, packedBytes, neededBy, unreadBy, needsRestart };
  }
}
