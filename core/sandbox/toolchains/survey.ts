// Finds the folders of a toolchain in which keys are written: those of its programs and of its settings.
// A mount that covered one file there would fall away when an editor replaced that file, and would not cover a new one.
// So a task gets a fixed copy of each such folder, and of the folders above it.
import * as fs from 'node:fs';
import { basename } from 'node:path';
import { KIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { O_PATH } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';
import { isCredentialName } from './credentials.ts';
import { ifVisible, isBinFolder } from './kinds.ts';

/** These hold a toolchain's code, in many thousands of files. No tool looks for its settings in them. */
const CODE = /^(lib(64|exec)?|include|share|src|pkgs?|test|man|node_modules|site-packages|python\d.*|Cellar)$/;
/** Enough for `<tool>/<version>/etc/npmrc` in a version manager's folder. */
const MOST_DEPTH = 4;
const IN_CODE = Number.POSITIVE_INFINITY;
const MOST_FOLDERS = 20_000;
/** npm also reads settings from its own package, which lies among the code. */
const WAY_TO_NPM = /\/(lib|lib\/node_modules|node_modules\/npm)$/;
const SETTINGS = /\/(etc|conf|\.?config)$/;
/** Enough for `etc/conda/activate.d/deep`. */
const HAND_WRITTEN_DEPTH = 4;
/** What tools put into a folder of programs by the thousand. */
const INSTALLED = /^(node_modules|site-packages|cache)$/;
const NPMRC_BYTES = 64 * KIB;
/** What an installer writes into npm's own settings. */
const FROM_INSTALLER = /^((prefix|globalconfig|globalignorefile|update-notifier) *=.*)?\s*$/;
const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

const fchdir = declare('int fchdir(int fd)');

/** A toolchain has more than one start may look through or copy. */
export class TooLarge extends Error {}

export interface FixedFolder {
  /** Whether it holds programs or settings, so that a file of any size is searched. */
  isHandWritten: boolean;
  /** Their names have a character for each byte. */
  entries: { name: string; type: fs.Dirent<Buffer> }[];
  fixedBelow: Map<string, FixedFolder>;
}

/**
 * Calls `use` with what has this name in an open folder, unless that is gone or closed. It follows no link.
 * This moves the thread's working folder, since a task's /proc has no entry for the core.
 */
export function withEntry<T>(folder: number, name: string, flags: number, use: (fd: number) => T): T | undefined {
  const fd = ifVisible(() => fs.openSync(entryIn(folder, name), flags | O_NOFOLLOW));
  return fd === undefined ? undefined : using(fd, use);
}

/** A path to an entry, which holds until the next call. */
export function entryIn(folder: number, name: string): Buffer {
  fchdir(folder);
  return Buffer.from(name, 'latin1');
}

interface Level {
  depth: number;
  /** In and below a folder of programs or settings: how many levels of it are left, with this one. */
  handWritten: number;
}

const isUsualPlace = (path: string): boolean => isBinFolder(path) || SETTINGS.test(path);

/** Undefined for a subfolder that is not looked into. */
function levelOf(path: string, above: Level): Level | undefined {
  const name = basename(path);
  if (above.handWritten > 1 && !INSTALLED.test(name)) return { depth: IN_CODE, handWritten: above.handWritten - 1 };
  if (WAY_TO_NPM.test(path)) return { depth: IN_CODE, handWritten: 0 };
  if (isUsualPlace(path) && above.depth <= MOST_DEPTH) return { depth: IN_CODE, handWritten: HAND_WRITTEN_DEPTH };
  return above.depth < MOST_DEPTH && !CODE.test(name) ? { depth: above.depth + 1, handWritten: 0 } : undefined;
}

/**
 * npm's own package comes with settings files. They count only if someone has added to one, because a package that is
 * upgraded in a fixed `node_modules` is gone for the task.
 */
function hasOwnNpmSettings(folder: number): boolean {
  const isAddedTo = (fd: number): boolean => {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile() || stats.size > NPMRC_BYTES) return true;
    return !fs
      .readFileSync(fd, 'latin1')
      .split('\n')
      .every((line) => FROM_INSTALLER.test(line));
  };
  return ['npmrc', '.npmrc'].some((name) => withEntry(folder, name, O_NONBLOCK, isAddedTo));
}

/** Surveys an open part of a toolchain. Undefined if all of it can be shared as it is. */
export function survey(part: number, partPath: string): FixedFolder | undefined {
  let foldersLeft = MOST_FOLDERS;
  const visit = (fd: number, path: string, level: Level): FixedFolder | undefined => {
    if (foldersLeft-- === 0) throw new TooLarge();
    const listed = ifVisible(() => fs.readdirSync(entryIn(fd, '.'), { withFileTypes: true, encoding: 'buffer' }));
    const entries = (listed ?? []).map((type) => ({ name: type.name.toString('latin1'), type }));
    const fixedBelow = new Map<string, FixedFolder>();
    for (const { name, type } of entries) {
      const below = type.isDirectory() && !isCredentialName(name) ? levelOf(`${path}/${name}`, level) : undefined;
      const fixed = below && withEntry(fd, name, O_PATH | O_DIRECTORY, (own) => visit(own, `${path}/${name}`, below));
      if (fixed) fixedBelow.set(name, fixed);
    }
    const isHandWritten = level.handWritten > 0;
    const holdsSettings = path.endsWith('/node_modules/npm')
      ? hasOwnNpmSettings(fd)
      : level.depth === 1 || entries.some(({ name }) => isCredentialName(name));
    // A folder that cannot be listed may still open a file whose name is guessed, so it is given empty.
    const isFixed = isHandWritten || holdsSettings || fixedBelow.size > 0 || !listed;
    return isFixed ? { isHandWritten, entries, fixedBelow } : undefined;
  };
  const depth = CODE.test(basename(partPath)) ? IN_CODE : 1;
  return visit(part, partPath, { depth, handWritten: isUsualPlace(partPath) ? HAND_WRITTEN_DEPTH : 0 });
}
