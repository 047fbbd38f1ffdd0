// Makes a new task's disk and its copies of toolchains while its view is taken and its broker gets ready.
// Errors are dropped here, because the start does again whatever is missing, and reports the error if it recurs.
import { closeSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../system/paths.ts';
import { formatBlank } from './disk/blank.ts';
import { inThread } from './in-thread.ts';
import { report } from './report.ts';
import { resolvePaths, resolveToolchains } from './resolve.ts';
import type { Toolchains } from './toolchains/share.ts';
import type { NewTask } from './types.ts';

/** With more starts than this at once, no processor is idle, so beginning early gains nothing. */
const MOST_AT_ONCE = 2;

export interface HeadStart {
  /** The path of an empty image. */
  blank?: string;
  copied?: Toolchains;
}

export class HeadStarts {
  private readonly home: Home;
  private readonly vaultFile: string;
  private readonly begun = new Map<string, Promise<HeadStart>>();

  constructor(home: Home, vaultFile: string) {
    this.home = home;
    this.vaultFile = vaultFile;
  }

  begin(task: NewTask): void {
    if (this.begun.size >= MOST_AT_ONCE) return;
    const both = Promise.all([
      formatBlank(this.blankOf(task.id), task.spec.limits.diskBytes).catch(() => undefined),
      this.copy(task).catch(() => undefined),
    ]);
    this.begun.set(
      task.id,
      both.then(([blank, copied]) => ({ blank, copied })),
    );
  }

  async of(id: string): Promise<HeadStart> {
    return (await this.begun.get(id)) ?? {};
  }

  /** Lets go of what no start has taken, also under an earlier core. Never rejects. */
  async drop(id: string): Promise<void> {
    const { copied } = await this.of(id);
    const isFirst = this.begun.delete(id);
    for (const { tree } of (isFirst && copied?.parts) || []) closeSync(tree);
    await rm(this.blankOf(id), { force: true }).catch(report(`An unused disk of task ${id} could not be removed`));
  }

  private blankOf(id: string): string {
    return join(this.home.task(id), 'blank.img');
  }

  private async copy({ spec, uid, launcherUid }: NewTask): Promise<Toolchains | undefined> {
    if (spec.toolchains.length === 0) return undefined;
    const { closed, mounts } = await resolvePaths(spec, this.home, this.vaultFile);
    const toolchains = await resolveToolchains(spec, closed);
    return inThread('copyToolchains', { toolchains, mounts, uid, launcherUid });
  }
}
