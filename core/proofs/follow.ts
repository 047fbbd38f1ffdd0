import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredLog } from '../log/stored-log.ts';
import { SAVE_AFTER_LINES, type Tree } from './tree.ts';

/** Fewer lines than this are left until a proof needs them, which then takes a few milliseconds more. */
export const BACKLOG_LINES = 8192;
/** While it reads a long log that is being written, the tree rests this many times as long as it worked. */
const REST_TIMES = 40;

/** Has the tree catch up with the log. It keeps pace with new lines, and gives way to writers while it reads old ones. */
export async function catchUp(tree: Tree, log: StoredLog, signal: AbortSignal): Promise<void> {
  for (let seen = log.lines; !signal.aborted && log.lines - tree.size >= BACKLOG_LINES; ) {
    const started = performance.now();
    await tree.grow();
    if (log.lines === seen || tree.linesToRead <= SAVE_AFTER_LINES) continue;
    seen = log.lines;
    await sleep(REST_TIMES * (performance.now() - started), undefined, { ref: false });
  }
}
