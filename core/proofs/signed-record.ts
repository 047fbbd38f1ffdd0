import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { codeOf } from '../../shared/errors.ts';

const recordSchema = z.object({ checkpoint: z.string(), stamp: z.string(), identity: z.string() });

const STAMP = 'stamp-';

const ifMissing = (error: unknown): undefined => {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
};

/**
 * The longest checkpoint that the box has signed.
 *
 * A restore of the whole home brings back an older record with an older log, and the two agree. So each record names a
 * stamp: an empty file that is made for it, and removed when the next is written. A restore has to make that file
 * again, and no program can choose a file's time of birth.
 */
export class SignedRecord {
  private readonly folder: string;
  private readonly path: string;

  constructor(folder: string) {
    this.folder = folder;
    this.path = join(folder, 'signed.json');
  }

  /** Undefined if it is missing or unreadable. If it `isCopy`, the box may have signed more since. */
  async read(): Promise<{ checkpoint: string; isCopy: boolean } | undefined> {
    const text = await readFile(this.path, 'utf8').catch(ifMissing);
    let record: z.infer<typeof recordSchema>;
    try {
      record = recordSchema.parse(JSON.parse(text ?? ''));
    } catch {
      return undefined;
    }
    const identity = await this.identityOf(record.stamp).catch(ifMissing);
    return { checkpoint: record.checkpoint, isCopy: identity !== record.identity };
  }

  /** Once it resolves, the record is on disk and no earlier one can pass for it. Only then may the checkpoint go out. */
  async write(checkpoint: string): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const stamp = STAMP + randomUUID();
    await writeFile(join(this.folder, stamp), '', { mode: 0o600, flush: true });
    const record = { checkpoint, stamp, identity: await this.identityOf(stamp) };
    await writeFile(`${this.path}.new`, `${JSON.stringify(record)}\n`, { mode: 0o600, flush: true });
    await rename(`${this.path}.new`, this.path);
    // Off the event loop, or every writer would wait for this flush.
    const folder = await open(this.folder);
    await folder.sync().finally(() => folder.close());
    for (const name of await readdir(this.folder)) {
      if (!name.startsWith(STAMP) || name === stamp) continue;
      // A backup made of hard links keeps this very file. Writing to it changes its size, so it no longer fits its
      // record.
      await writeFile(join(this.folder, name), 'old');
      await rm(join(this.folder, name));
    }
  }

  /** Where the file system keeps no time of birth, the time of the last change serves. */
  private async identityOf(stamp: string): Promise<string> {
    const { ino, birthtimeNs, ctimeNs, size } = await stat(join(this.folder, stamp), { bigint: true });
    return `${ino} ${birthtimeNs || ctimeNs} ${size}`;
  }
}
