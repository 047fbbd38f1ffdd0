// People write keys into their own scripts, and into an environment's `activate`. A task gets such a file without them.
import * as fs from 'node:fs';
import { LRUCache } from 'lru-cache';
import { KIB, MIB } from '../../../shared/limits.ts';
import { openName } from '../../files/content.ts';
import { stampOf } from '../../files/tree.ts';
import { using } from '../../system/files.ts';
import { ifVisible, isBinFolder, namesIn } from './kinds.ts';
import { withoutKeys } from './written-keys.ts';

/** Nobody writes a longer one by hand. */
const SCRIPT_BYTES = MIB;
/** A NUL this early shows that a file is not text. */
const START_BYTES = KIB;
const REMEMBERED_FILES = 20_000;

/** The stamps of files that hold no key. A start looks at hundreds, and they seldom change. */
const clean = new LRUCache<string, true>({ max: REMEMBERED_FILES });

export interface CleanedScript {
  /** In the part; empty if the part is the script. */
  name: string;
  stats: fs.Stats;
  /** A character for each byte. */
  text: string;
}

function cleaned(name: string, seen: fs.Stats | undefined, open: () => number): CleanedScript[] {
  if (!seen?.isFile() || seen.size > SCRIPT_BYTES || clean.has(stampOf(seen))) return [];
  const read = (fd: number) => {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile()) return [];
    const start = (bytes: number) => {
      const buffer = Buffer.allocUnsafe(bytes);
      return buffer.toString('latin1', 0, fs.readSync(fd, buffer, 0, bytes, 0));
    };
    const original = start(START_BYTES).includes('\0') ? '' : start(Math.min(stats.size, SCRIPT_BYTES));
    const text = withoutKeys(original);
    if (text !== original) return [{ name, stats, text }];
    clean.set(stampOf(stats), true);
    return [];
  };
  return ifVisible(() => using(open(), read)) ?? [];
}

/** The scripts with keys in a shared program, or folder of programs. `at` leads to it, whatever is renamed. */
export function scriptsWithKeys(real: string, at: string, stats: fs.Stats): CleanedScript[] {
  if (stats.isFile()) return cleaned('', stats, () => fs.openSync(at, 'r'));
  return (isBinFolder(real) ? namesIn(at) : []).flatMap((name) => {
    const path = Buffer.from(`${at}/${name}`);
    return cleaned(
      name,
      ifVisible(() => fs.lstatSync(path)),
      () => openName(path),
    );
  });
}
