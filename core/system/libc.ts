import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type Koffi from 'koffi';
import type { LibraryHandle } from 'koffi';
import { codeOf } from '../../shared/errors.ts';

const LOCK_EX = 2;
const LOCK_NB = 4;
const F_DUPFD_CLOEXEC = 1030;
const AF_UNIX = 1;
const SOCK_STREAM = 1;
const CLOEXEC = 0x80000;

let loaded: { koffi: typeof Koffi; libc: LibraryHandle } | undefined;

/** Loaded at the first call, since many commands import this file and make none. */
function library(): NonNullable<typeof loaded> {
  if (loaded) return loaded;
  const koffi: typeof Koffi = createRequire(import.meta.url)('koffi');
  loaded = { koffi, libc: koffi.load(null) };
  return loaded;
}

/** For a thread that has time to spare now, and none at its first call. */
export function loadLibc(): void {
  library();
}

/** The failure of the call just made, shaped like Node's own system errors. */
function lastError(syscall: string): NodeJS.ErrnoException {
  const code = getSystemErrorName(-library().koffi.errno());
  return Object.assign(new Error(`${code}: ${syscall} failed`), { code, syscall });
}

const nameIn = (prototype: string) => prototype.replace(/^.*?(\w+)\(.*$/, '$1');

/** A C function that throws where C returns -1. It is looked up at its first call, so declaring it costs nothing. */
export function declare(prototype: string, name = nameIn(prototype)) {
  let native: ReturnType<LibraryHandle['func']> | undefined;
  return (...args: unknown[]): number => {
    native ??= library().libc.func(prototype);
    const result = Number(native(...args));
    if (result === -1) throw lastError(name);
    return result;
  };
}

/** As `declare`, for a function that may block: it runs on libuv's thread pool. */
export function declareAsync(prototype: string) {
  let native: ReturnType<LibraryHandle['func']> | undefined;
  return (...args: unknown[]): Promise<void> =>
    new Promise((resolve, reject) => {
      native ??= library().libc.func(prototype);
      native.async(...args, (error: unknown, result: number) => {
        if (error || result === -1) reject(error ?? lastError(nameIn(prototype)));
        else resolve();
      });
    });
}

/** The address of a C function, to hand to another. */
export function addressOf(name: string): unknown {
  return library().libc.symbol(name);
}

/** Where an array's bytes lie, for a C structure that points to them. */
export function pointerTo(array: Uint32Array): bigint {
  return library().koffi.address(array.buffer);
}

const flock = declare('int flock(int fd, int operation)');

/** Takes the file's lock without waiting; false if another open file holds it. It lasts until `fd` is closed. */
export function flockExclusive(fd: number): boolean {
  try {
    flock(fd, LOCK_EX | LOCK_NB);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return false;
    throw error;
  }
}

/** Resolves once everything written to the file system that holds `fd` is on disk. */
export const syncfs = declareAsync('int syncfs(int fd)');

/** As `syncfs`, for a thread that may block. */
export const syncfsBlocking = declare('int syncfs(int fd)');

export const fcntl = declare('int fcntl(int fd, int command, int value)');

/** A second descriptor for the same open file. A child process gets it only if it is handed it. */
export function duplicate(fd: number): number {
  return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

const socketpair = declare('int socketpair(int domain, int type, int protocol, void *ends)');

/** The descriptors of two connected Unix stream sockets. A child process gets one only if it is handed it. */
export function socketPair(): [number, number] {
  const ends = new Int32Array(2);
  socketpair(AF_UNIX, SOCK_STREAM | CLOEXEC, 0, ends);
  return [ends[0] as number, ends[1] as number];
}

const pipe2 = declare('int pipe2(void *ends, int flags)');

/** As `socketPair`, for the two ends of a pipe. */
export function pipe(): [read: number, write: number] {
  const ends = new Int32Array(2);
  pipe2(ends, CLOEXEC);
  return [ends[0] as number, ends[1] as number];
}
