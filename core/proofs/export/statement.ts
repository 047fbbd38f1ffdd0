import { createHash } from 'node:crypto';
import type { Checkpoint } from '../checkpoint.ts';

export const EXPORT_FORMAT = 'boxlog-export/1';

/** What the box signs about an export. Proofs show that lines are in the log; only this shows that none is left out. */
export class Statement {
  lines = 0;
  patchBytes = 0;
  private readonly seqs = createHash('sha256');
  private readonly patch = createHash('sha256');

  addSeq(seq: number): void {
    this.seqs.update(`${seq}\n`);
    this.lines++;
  }

  addPatch(bytes: Buffer): void {
    this.patch.update(bytes);
    this.patchBytes += bytes.length;
  }

  /** Call it once. Its second line is no number, so nobody can pass it off as a checkpoint. */
  text(task: string, { origin, size, root }: Checkpoint, hasPatch: boolean): string {
    return [
      EXPORT_FORMAT,
      `checkpoint ${origin} ${size} ${root}`,
      `task ${task}`,
      `seqs ${this.lines} ${this.seqs.digest('hex')}`,
      `patch ${hasPatch ? this.patch.digest('hex') : 'none'}`,
      '',
    ].join('\n');
  }
}
