// A mark for each task that a crash could leave out of step with the log, so that a boot need not look at the others.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { flushEach } from '../system/flush.ts';

export class Unsettled {
  private readonly folder: string;

  constructor(tasks: string) {
    this.folder = join(dirname(tasks), 'unsettled');
  }

  /** Undefined in a home that has no marks yet, where any task may be unsettled. */
  list(): string[] | undefined {
    return existsSync(this.folder) ? readdirSync(this.folder) : undefined;
  }

  /** For a home that has no marks yet: from now on, only these tasks and those marked later are unsettled. */
  begin(ids: string[]): void {
    const draft = `${this.folder}.new`;
    mkdirSync(draft, { recursive: true, mode: 0o700 });
    for (const id of ids) writeFileSync(join(draft, id), '');
    flushEach(draft);
    renameSync(draft, this.folder);
    flushEach(dirname(this.folder));
  }

  /** Resolves once the mark is on disk. */
  async add(id: string): Promise<void> {
    if (!existsSync(this.folder)) return;
    await writeFile(join(this.folder, id), '');
    const folder = await open(this.folder);
    await folder.sync().finally(() => folder.close());
  }

  remove(id: string): void {
    rmSync(join(this.folder, id), { force: true });
  }
}
