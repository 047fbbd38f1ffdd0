// The one operation that moves stored lines. log.jsonl holds them all until a single rename puts the rest in its place.
//
// | Step                                             | After a crash, the next boot            |
// | ------------------------------------------------ | --------------------------------------- |
// | 1. Write and flush drafts of archive and outline | Deletes the drafts                      |
// | 2. Copy the lines since then to log.jsonl.next   | Deletes that too                        |
// | 3. Give the outline and the archive their names  | Deletes them: log.jsonl has their lines |
// | 4. Hold appends; copy the last lines and flush   | The same                                |
// | 5. Rename log.jsonl.next, and flush the folder   | Finds one file or the other, whole      |
import { setImmediate as nextTurn } from 'node:timers/promises';
import { codeOf, messageOf, Refusal } from '../../../shared/errors.ts';
import { COMMIT_BYTES } from '../../../shared/limits.ts';
import { type Disk, type DiskFile, isOutOfRoom, writeAll } from '../../system/disk.ts';
import type { Appender } from '../appender.ts';
import { NO_DAMAGE } from '../chain.ts';
import type { LogFile } from '../log-file.ts';
import { readBytes } from '../scan.ts';
import { Archive, archiveName } from './archive.ts';
import { removeFiles } from './recover.ts';
import type { DraftOrder } from './write.ts';

export interface ClosingHooks {
  /** Runs `writeDrafts`. The core does that on a thread. */
  write(order: DraftOrder): Promise<void>;
  /** The last chance to see that log.jsonl is still the core's own file. */
  beforeRename?(): Promise<void>;
  /** Called in the same turn of the event loop as the rename. */
  renamed?(): void;
}

/** Each turn of the event loop copies more than it can commit, so the copy catches up with any writers. */
const COPY_BYTES = 4 * COMMIT_BYTES;

/** After these errors the rename has surely not happened: log.jsonl is a mount point, or may only be appended to. */
const REFUSED_RENAMES = ['EBUSY', 'EPERM', 'EACCES'];

/** Either file may be log.jsonl after a power cut, so nothing more may be written to one, nor the archive removed. */
class InDoubt extends Error {
  constructor(cause: unknown) {
    super(`the new log.jsonl could not be put in place for certain (${messageOf(cause)})`);
  }
}

export class LogCloser {
  private readonly disk: Disk;
  private readonly file: LogFile;
  private readonly appender: Appender;
  /** What an attempt has made and not yet put to use or removed. */
  private leftovers: string[] = [];

  constructor(disk: Disk, file: LogFile, appender: Appender) {
    this.disk = disk;
    this.file = file;
    this.appender = appender;
  }

  /**
   * Archives all committed lines of log.jsonl, of which there must be some. If it rejects, the log is as it was.
   * Otherwise the caller must close the file that was log.jsonl.
   */
  async close(hooks: ClosingHooks): Promise<Archive> {
    try {
      this.removeLeftovers();
      return await this.attempt(hooks);
    } catch (error) {
      try {
        this.removeLeftovers();
      } catch {
        // The next attempt, or the next boot, removes them.
      }
      throw isOutOfRoom(error)
        ? new Refusal('disk_full', 'The disk has no room for the archive, so the log is as it was. Free some space.')
        : new Refusal('conflict', `Nothing was archived, and the log is as it was: ${messageOf(error)}`);
    }
  }

  /**
   * A folder's fsync blocks the event loop. This is awaited between two of them, so that a writer waits for one at
   * most.
   */
  async letWritersOn(): Promise<void> {
    // Their requests are read, then committed, and then answered.
    await nextTurn();
    await this.appender.settled();
    await nextTurn();
  }

  private removeLeftovers(): void {
    removeFiles(this.disk, this.leftovers);
    this.leftovers = [];
  }

  private async attempt(hooks: ClosingHooks): Promise<Archive> {
    const { disk, file, appender } = this;
    const { places, start } = file;
    const end = appender.head;
    const name = archiveName({ start, end });
    for (const folder of [places.archives, places.outlines]) disk.makeFolder(folder);
    disk.syncFolder(places.home);
    this.leftovers = [places.archive(name), places.outline(name), ...Object.values(places.drafts)];
    await hooks.write({ path: places.log, start, end, damage: file.archives.at(-1)?.label.damage ?? NO_DAMAGE });

    const next = disk.open(places.drafts.log, 'create');
    try {
      let copied = end.bytes;
      const copySome = async (): Promise<void> => {
        const length = Math.min(COPY_BYTES, appender.head.bytes - copied);
        writeAll(next, readBytes(file, copied, length), copied - end.bytes);
        copied += length;
        await next.sync();
      };
      for (; appender.head.bytes - copied > COMMIT_BYTES; await nextTurn()) await copySome();
      disk.rename(places.drafts.outline, places.outline(name));
      disk.syncFolder(places.outlines);
      await this.letWritersOn();
      disk.rename(places.drafts.archive, places.archive(name));
      disk.syncFolder(places.archives);
      await this.letWritersOn();
      const archive = new Archive(disk, places, name);
      await appender.between(async (halt) => {
        do await copySome();
        while (copied < appender.head.bytes);
        await hooks.beforeRename?.();
        archive.packed.checkEnd();
        try {
          this.swap(next, archive, hooks);
        } catch (error) {
          if (!(error instanceof InDoubt)) throw error;
          await halt(error);
        }
      });
      return archive;
    } finally {
      if (file.own !== next) next.close();
    }
  }

  private swap(next: DiskFile, archive: Archive, hooks: ClosingHooks): void {
    const { disk, file } = this;
    const { places } = file;
    try {
      disk.rename(places.drafts.log, places.log);
    } catch (error) {
      throw isOutOfRoom(error) || REFUSED_RENAMES.includes(codeOf(error) ?? '') ? error : new InDoubt(error);
    }
    this.leftovers = [];
    file.own = next;
    file.archives.push(archive);
    try {
      hooks.renamed?.();
      disk.syncFolder(places.home);
    } catch (error) {
      throw new InDoubt(error);
    }
  }
}
