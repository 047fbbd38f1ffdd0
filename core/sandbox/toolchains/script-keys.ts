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
/** How much text one start may read and hold, since a launcher chooses the folders. */
const SEARCHED_BYTES = 64 * MIB;
/** A script with a key counts this much more, for the mount that covers it. */
const COVER_BYTES = 64 * KIB;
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

/** The text is empty for a file that is no script. */
function readScript(fd: number): Omit<CleanedScript, 'name'> {
  const stats = fs.fstatSync(fd);
  const start = (bytes: number) => {
    const buffer = Buffer.allocUnsafe(bytes);
    return buffer.toString('latin1', 0, fs.readSync(fd, buffer, 0, bytes, 0));
  };
  const isText = stats.isFile() && !start(START_BYTES).includes('\0');
  return { stats, text: isText ? start(Math.min(stats.size, SCRIPT_BYTES)) : '' };
}

/** Finds the scripts with keys for one task's start. */
export class ScriptSearch {
  private bytesLeft = SEARCHED_BYTES;

  /**
   * Those in a shared program, or folder of programs. `at` leads to it, whatever is renamed. Undefined if there is too
   * much to look through.
   */
  in(real: string, at: string, stats: fs.Stats): CleanedScript[] | undefined {
    if (stats.isFile()) return this.cleaned('', stats, () => fs.openSync(at, 'r'));
    const found: CleanedScript[] = [];
    for (const name of isBinFolder(real) ? namesIn(at) : []) {
      const path = Buffer.from(`${at}/${name}`);
      const seen = ifVisible(() => fs.lstatSync(path));
      const scripts = this.cleaned(name, seen, () => openName(path));
      if (!scripts) return undefined;
      found.push(...scripts);
    }
    return found;
  }

  private cleaned(name: string, seen: fs.Stats | undefined, open: () => number): CleanedScript[] | undefined {
    if (!seen?.isFile() || seen.size > SCRIPT_BYTES || clean.has(stampOf(seen))) return [];
    if (this.bytesLeft <= 0) return undefined;
    const script = ifVisible(() => using(open(), readScript));
    if (!script) return [];
    const text = withoutKeys(script.text);
    const hasKeys = text !== script.text;
    this.bytesLeft -= text.length + (hasKeys ? COVER_BYTES : 0);
    if (!hasKeys) clean.set(stampOf(script.stats), true);
    return hasKeys ? [{ name, stats: script.stats, text }] : [];
  }
}
