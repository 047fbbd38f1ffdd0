import * as fs from 'node:fs';
import { visit } from '../system/files.ts';

/** Gives a folder and all in it to the task, whose uid may differ from that of its last run. */
export function handOver(folder: string, uid: number): void {
  if (fs.statSync(folder).uid === uid) return;
  visit(folder, (path) => fs.lchownSync(path, uid, uid));
  fs.chownSync(folder, uid, uid);
}
