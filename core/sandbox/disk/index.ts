import { existsSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../../shared/errors.ts';
import { formatSize } from '../../../shared/sizes.ts';
import { type Layout, layoutIn } from '../../files/layout.ts';
import type { Home } from '../../system/paths.ts';
import { diskSpace } from '../../system/space.ts';
import { inThread } from '../in-thread.ts';
import { report } from '../report.ts';
import type { Exit } from '../types.ts';
import type { Breach } from './account.ts';
import { Flusher } from './flusher.ts';
import { DiskGuard } from './guard.ts';
import type { OpenedDisk } from './open.ts';
import { TaskDisk } from './task-disk.ts';
import { limitOf, plus } from './use.ts';

/** A worker, as far as its disk goes. */
export interface Writer {
  kill(): void;
  /** For a confined one. */
  limits?: { diskBytes: number; pids(): number[]; hold(held: boolean): void };
}

/**
 * To be called once a worker's processes are gone. Gives its exit, changed if its disk ended it. Never rejects.
 * `isDismissed` says whether the core has asked for the worker's end, and so must not be kept waiting for its files.
 */
export type Settle = (exit: Exit, isDismissed: () => boolean) => Promise<Exit>;

/** On a full disk, the last flush waits this long for room. By then the kernel has tried to write the files anyway. */
const ROOM_WAIT_MS = 30_000;
const ROOM_POLL_MS = 50;

const STOPPED_FOR_LOG = "The task was stopped before it could fill the log's disk.";

function causeOf(breach: Breach, diskBytes: number, mostFiles: number): string {
  if (breach === 'reserve') return STOPPED_FOR_LOG;
  const files = breach === 'files' ? `, which allows ${mostFiles} files` : '';
  return `The task went past its disk limit of ${formatSize(diskBytes)}${files}.`;
}

/** The disks of the tasks that this core has started and not yet released. */
export class Disks {
  private readonly home: Home;
  private readonly guard: DiskGuard;
  private readonly open = new Map<string, TaskDisk>();
  private shared: Flusher | undefined;
  private hasWarned = false;

  constructor(home: Home) {
    this.home = home;
    this.guard = new DiskGuard(home.root);
  }

  /** Takes charge of what a start has prepared. Without `opened`, the task has plain folders and no limit. */
  add(layout: Layout, opened?: OpenedDisk): TaskDisk {
    if (opened?.whyShared && !this.hasWarned) {
      this.hasWarned = true;
      report('Tasks get plain folders: this machine cannot give them disks of their own')(opened.whyShared);
    }
    const disk = new TaskDisk(layout, () => this.sharedFlusher(), opened);
    this.open.set(layout.id, disk);
    // What the start wrote is flushed while the worker starts. A failure is read from `loss`.
    if (disk.isOwn) disk.flush().catch(() => {});
    return disk;
  }

  /** Stops the worker if a flush fails, or if it breaks a limit. */
  watch(disk: TaskDisk, { kill, limits }: Writer): Settle {
    const { layout, opened } = disk;
    let broken: { cause: string; abandoned: Promise<void> } | undefined;
    let isHalted = false;
    disk.onLoss = kill;
    // On a small disk, a large limit would let a task make many more files than could ever be saved there.
    const mostFiles = limits ? limitOf(Math.min(limits.diskBytes, diskSpace(layout.root).sizeBytes)).files : 0;
    const watch =
      limits &&
      opened &&
      this.guard.watch(
        {
          limit: plus({ bytes: limits.diskBytes, files: mostFiles }, opened.given),
          hasWork: [layout.view, layout.homeStart].some(existsSync),
          gauge: disk.isOwn ? disk : { count: () => inThread('countFiles', layout, limits.pids()) },
          hold: limits.hold,
          halt() {
            if (!isHalted) kill();
            isHalted = true;
          },
          stop(breach) {
            kill();
            const abandoned = disk.abandon().catch(report(`The disk of task ${layout.id} was not shut down`));
            broken = { cause: causeOf(breach, limits.diskBytes, mostFiles), abandoned };
          },
        },
        opened.used,
      );

    return async (exit, isDismissed) => {
      await watch?.lookLast();
      const isWanted = () => !broken && !isDismissed();
      try {
        for (const end = Date.now() + ROOM_WAIT_MS; isWanted() && !disk.fits() && Date.now() < end; ) {
          await sleep(ROOM_POLL_MS);
        }
      } catch (error) {
        report("The disk's free space could not be read")(error);
      }
      // Its failure is read from `loss`.
      if (isWanted()) await disk.flushLast().catch(() => {});
      if (broken) {
        await broken.abandoned;
        await disk.discard().catch(report(`The files of task ${layout.id} were not removed`));
      }
      await watch?.end();
      if (broken) return { code: exit.code || 1, cause: broken.cause, overDisk: true };
      if (disk.loss) return { code: exit.code || 1, cause: disk.loss };
      // A worker that had already finished was not stopped.
      if (!isHalted || exit.code === 0) return exit;
      const next = `Free some space to go on, or drop its files with boxlog undo ${layout.id} and boxlog prune.`;
      return { code: exit.code, cause: `${STOPPED_FOR_LOG} It is not undone. ${next}` };
    };
  }

  async flush(id: string): Promise<void> {
    const disk = this.open.get(id);
    // An earlier run's own disk was flushed as it was unmounted, but its plain folders may not have been.
    if (!disk) return this.flushWithoutWorker(id);
    // On a full disk the flush would fail for good, while the step can be sent again once there is room.
    if (!disk.fits()) {
      throw new Refusal('disk_full', "The box's disk has no room for the task's files.");
    }
    return disk.flush();
  }

  async release(id: string): Promise<void> {
    const disk = this.open.get(id);
    this.open.delete(id);
    await disk?.close().catch(report(`The disk of task ${id} was not closed`));
  }

  private async flushWithoutWorker(id: string): Promise<void> {
    const disk = new TaskDisk(layoutIn(this.home, id), () => this.sharedFlusher());
    await disk.flush().finally(() => disk.close());
  }

  /** A failure stays with the tasks that were writing then. Later ones start afresh. */
  private sharedFlusher(): Flusher {
    if (!this.shared?.hasUsers || this.shared.failure) this.shared = new Flusher(openSync(this.home.tasks, 'r'));
    return this.shared;
  }
}
