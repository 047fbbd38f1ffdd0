import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { isBinFolder, partsOf } from './kinds.ts';

const OTHERS_READ = 0o004;
const OTHERS_ENTER = 0o001;
const OTHERS_WRITE = 0o022;
const STICKY = 0o1000;

/** Anyone can walk to it, and only root can move what is on the way, so the answer cannot be changed afterwards. */
function isOnPublicWay(path: string): boolean {
  const parent = dirname(path);
  if (parent === path) return true;
  const { uid, mode } = fs.lstatSync(parent);
  const isFixed = (mode & OTHERS_WRITE) === 0 || (mode & STICKY) !== 0;
  return uid === 0 && (mode & OTHERS_ENTER) !== 0 && isFixed && isOnPublicWay(parent);
}

function isOfToolchain(real: string, stats: fs.Stats): boolean {
  if (stats.isFile() ? stats.mode & OTHERS_ENTER : isBinFolder(real) || basename(real) === 'node_modules') return true;
  return [dirname(real), dirname(dirname(real))].some((prefix) => partsOf(prefix).includes(real));
}

/** Whether this is a program or a part of a toolchain that root installed for every user of the machine. */
export function isPublicToolchain(real: string, stats: fs.Stats): boolean {
  return stats.uid === 0 && (stats.mode & OTHERS_READ) !== 0 && isOnPublicWay(real) && isOfToolchain(real, stats);
}
