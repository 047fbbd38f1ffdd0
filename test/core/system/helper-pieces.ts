import { writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { servePieces } from '../../../core/system/helper.ts';
import { pause } from '../../../core/system/job.ts';
import { Refusal } from '../../../shared/errors.ts';

export const pieces = {
  isHelped: () => !isMainThread,
  writeLate(path) {
    pause(50);
    writeFileSync(path, '');
  },
  refuse() {
    throw new Refusal('disk_full', 'The disk is full.');
  },
  die: () => process.exit(1),
};

if (!isMainThread) servePieces(pieces);
