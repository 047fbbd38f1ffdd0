// Reads an execve or execveat call that waits for its answer.
import { KIB, MIB } from '../../../shared/limits.ts';
import { ifPresent } from '../../system/files.ts';
import { AT_FDCWD } from '../../system/kernel.ts';
import { codeVariables, isHelper } from './helpers.ts';
import { missAt } from './lookup.ts';
import { BadCall, type Memory } from './memory.ts';
import type { WatchedTask } from './messages.ts';
import { familyOf, linkOf } from './process-facts.ts';
import type { SeenProgram } from './types.ts';

/** The kernel's own limits for a path, for one argument, and for their number. */
const PATH_BYTES = 4 * KIB;
const WORD_BYTES = 128 * KIB;
const MOST_WORDS = (6 * MIB) / 8;
/** How much is read from each end of a list of words. No word is cut, since half a secret could not be scrubbed. */
const END_BYTES = 32 * KIB;
/** What a word takes in the log besides its own bytes: two quotes and a comma. */
const WORD_EXTRA_BYTES = 3;

const REMEMBERED_PROGRAMS = 64;
const SYSTEM_PROGRAM = /^\/(usr|bin|sbin)(\/\w[\w.+-]{0,63}){1,6}$/;

const OWN_LINK = /^\/(?:dev|proc\/(?:self|thread-self))\/(fd\/\d{1,9}|exe)$/;

/** The arguments of execveat, which execve is a case of. */
export interface Exec {
  thread: number;
  folderFd: number | undefined;
  path: number;
  argv: number;
  env: number;
}

function readEnds(memory: Memory, pointers: number[]): { words: string[]; unread: number } {
  const readSome = (most: number, indexOf: (count: number) => number): string[] => {
    const words: string[] = [];
    for (let bytes = 0; words.length < most && bytes < END_BYTES; ) {
      const word = memory.string(pointers[indexOf(words.length)] as number, WORD_BYTES, 'E2BIG');
      words.push(word.toString());
      bytes += word.length + WORD_EXTRA_BYTES;
    }
    return words;
  };
  const first = readSome(pointers.length, (count) => count);
  const last = readSome(pointers.length - first.length, (count) => pointers.length - 1 - count).reverse();
  return { words: first.concat(last), unread: pointers.length - first.length - last.length };
}

/** Whether the task has added nothing to the variables that would make a helper load code. */
function hasPlainEnv(memory: Memory, { env }: Exec, task: WatchedTask): boolean {
  const { words, unread } = readEnds(memory, memory.pointers(env, MOST_WORDS));
  return unread === 0 && codeVariables(words).every((variable) => task.codeVariables.includes(variable));
}

/** The whole path of what is started. `..` stays, since only the kernel knows where it leads after a link. */
function fullPath(thread: number, path: string, folder: string): string {
  if (path === '') return folder;
  const full = (path.startsWith('/') ? path : `${folder}/${path}`).replace(/\/(\.?\/)+/g, '/');
  const link = OWN_LINK.exec(full)?.[1];
  return (link && ifPresent(() => linkOf(thread, link))) ?? full;
}

/**
 * The program that this call starts, or undefined if it is the box's own. A miss throws a `BadCall`: the watcher fails
 * it itself, since the task could otherwise put a program there between this look and the kernel's.
 */
export function readProgram(memory: Memory, exec: Exec, task: WatchedTask): SeenProgram | undefined {
  const { thread, folderFd = AT_FDCWD } = exec;
  // Each program that leads up to the task's command has that command, and more, as its arguments.
  task.isStarting &&= memory.pointers(exec.argv, MOST_WORDS).length > task.commandWords;
  if (task.isStarting) return undefined;

  const bytes = memory.string(exec.path, PATH_BYTES, 'ENAMETOOLONG');
  const path = bytes.toString();
  const start = path.startsWith('/') ? 'root' : folderFd === AT_FDCWD ? 'cwd' : `fd/${folderFd}`;
  const folder = start.startsWith('fd/') ? ifPresent(() => linkOf(thread, start)) : '';
  if (folder === undefined) throw new BadCall('EBADF');
  const from = start === 'root' ? task.root : `/proc/${thread}/${start}`;
  const miss = path !== '' && !task.found.has(path) && missAt(from, bytes.toString('latin1'), task.uid);
  if (miss) throw new BadCall(miss);
  if (task.found.size < REMEMBERED_PROGRAMS && SYSTEM_PROGRAM.test(path)) task.found.add(path);

  const { words: argv, unread } = readEnds(memory, memory.pointers(exec.argv, MOST_WORDS));
  if (isHelper(path, argv) && hasPlainEnv(memory, exec, task)) return undefined;
  const cwd = linkOf(thread, 'cwd');
  const { pid, parent } = familyOf(thread);
  return { path: fullPath(thread, path, folder || cwd), argv, unread, cwd, pid, parent };
}
