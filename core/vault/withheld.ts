import { readFileSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { isOutOfRoom } from '../system/disk.ts';
import type { Home } from '../system/paths.ts';

/** Files in a task's folder of the home, which only the core can read, for what the log hides and a later core needs. */
export class Withheld {
  private readonly home: Home;

  constructor(home: Home) {
    this.home = home;
  }

  /** Resolves once it is on disk, and does not hold the event loop meanwhile. */
  async save(task: string, name: string, contents: string | Buffer): Promise<void> {
    const path = this.pathOf(task, name);
    try {
      await writeFile(`${path}.new`, contents, { mode: 0o600, flush: true });
      await rename(`${path}.new`, path);
      // The task's folder may be as new as the file.
      for (const folder of [this.home.task(task), this.home.tasks]) {
        const handle = await open(folder);
        await handle.sync().finally(() => handle.close());
      }
    } catch (error) {
      await rm(`${path}.new`, { force: true });
      if (!isOutOfRoom(error)) throw error;
      throw new Refusal('disk_full', "The disk is full, so the task's credentials could not be set aside.");
    }
  }

  read(task: string, name: string): Buffer | undefined {
    try {
      return readFileSync(this.pathOf(task, name));
    } catch (error) {
      // A log from elsewhere may have a task whose id is no file's name.
      if (['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ERR_INVALID_ARG_VALUE'].includes(codeOf(error) ?? ''))
        return undefined;
      throw error;
    }
  }

  remove(task: string, name: string): Promise<void> {
    return rm(this.pathOf(task, name), { force: true });
  }

  private pathOf(task: string, name: string): string {
    return join(this.home.task(task), `withheld-${name}.json`);
  }
}
