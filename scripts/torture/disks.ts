// Real file systems to fill and to cut the power of. All of this needs root.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type TestBox, until } from '../../core/clients/testing/index.ts';
import { codeOf } from '../../shared/errors.ts';
import { KIB, MIB } from '../../shared/limits.ts';

const run = (program: string, ...args: string[]): void => void execFileSync(program, args, { stdio: 'pipe' });

/** An ext4 file system in a file, on a loop device that goes when it is unmounted. */
export class LoopDisk {
  /** Where it is mounted. */
  readonly path: string;
  private readonly image: string;
  private readonly filler: string;

  /** `folder` is an empty folder for the image and the mount point. */
  constructor(folder: string, bytes: number) {
    this.path = join(folder, 'disk');
    this.image = join(folder, 'image');
    this.filler = join(this.path, 'filler');
    mkdirSync(this.path);
    run('truncate', '--size', String(bytes), this.image);
    // With no blocks kept back for root, and nothing left to set up in the background while the image is copied.
    run('mkfs.ext4', '-q', '-b', '4096', '-m', '0', '-E', 'lazy_itable_init=0,lazy_journal_init=0', this.image);
    this.mount();
  }

  /**
   * Kills the box's core, and leaves the disk with only what had reached the device. The image of a mounted file
   * system holds just that, so a copy of it takes the place of the original.
   */
  async cutPower(box: TestBox): Promise<void> {
    const pid = box.pid as number;
    // Frozen, not killed yet: as a dead core's tasks go, their mounts do, and that flushes the disk.
    process.kill(pid, 'SIGSTOP');
    try {
      await until('the core to freeze', () => isFrozen(pid));
      run('cp', '--sparse=always', this.image, `${this.image}.cut`);
    } finally {
      await box.crash();
    }
    // A real cut leaves no process. These hold their locks on the old image, where the next core would not see them.
    const tasks = join(box.home, 'tasks');
    for (const id of readdirSync(tasks)) run('flock', '--wait', '60', join(tasks, id), 'true');
    this.unmount();
    renameSync(`${this.image}.cut`, this.image);
    this.mount();
  }

  /** Takes all the free space, as another program might. */
  fill(): void {
    for (const bytes of [MIB, 4 * KIB]) {
      try {
        for (const chunk = Buffer.alloc(bytes); ; ) appendFileSync(this.filler, chunk, { flush: bytes < MIB });
      } catch (error) {
        if (codeOf(error) !== 'ENOSPC') throw error;
      }
      // Space that was only promised to unwritten pages comes back once they are written.
      run('sync', '--file-system', this.path);
    }
  }

  free(): void {
    rmSync(this.filler);
  }

  /** Lazily, since processes that are on their way out may still have files open. */
  unmount(): void {
    run('umount', '--lazy', this.path);
  }

  private mount(): void {
    // The journal is committed only when a program asks, so no timer can hide a missing fsync.
    run('mount', '-o', 'loop,commit=600', this.image, this.path);
  }
}

/** A thread stops only once the system call that it is in has returned, so no write is under way after this. */
function isFrozen(pid: number): boolean {
  const threads = readdirSync(`/proc/${pid}/task`);
  return threads.every((thread) => /\) T /.test(readFileSync(`/proc/${pid}/task/${thread}/stat`, 'utf8')));
}
