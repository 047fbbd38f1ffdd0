// Starts processes and learns exactly how they end. Node's own calls report death by a real-time signal as exit code 0.
import { closeSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { codeOf } from '../../shared/errors.ts';
import { declare } from './libc.ts';

const [SET_SIGNAL_DEFAULTS, SET_SIGNAL_MASK, SET_SESSION] = [0x04, 0x08, 0x80];
const WNOHANG = 1;
const SIGRTMIN = 34;
/** More than the C library's opaque structures take. */
const OPAQUE_BYTES = 1024;
/** SIGCHLD tells of an end at once. This timer only keeps the program alive until then. */
const KEEP_ALIVE_MS = 1000;

const posixSpawn = declare(
  'int posix_spawnp(void *pid, const char *file, void *actions, void *attributes, const char **argv, const char **env)',
);
const initActions = declare('int posix_spawn_file_actions_init(void *actions)');
const addDup = declare('int posix_spawn_file_actions_adddup2(void *actions, int from, int to)');
const addClose = declare('int posix_spawn_file_actions_addclose(void *actions, int fd)');
const destroyActions = declare('int posix_spawn_file_actions_destroy(void *actions)');
const initAttributes = declare('int posix_spawnattr_init(void *attributes)');
const setFlags = declare('int posix_spawnattr_setflags(void *attributes, short flags)');
const setDefaults = declare('int posix_spawnattr_setsigdefault(void *attributes, void *signals)');
const setMask = declare('int posix_spawnattr_setsigmask(void *attributes, void *signals)');
const waitpid = declare('int waitpid(int pid, void *status, int options)');

export interface SpawnOptions {
  env: Record<string, string | undefined>;
  /** The descriptors that become its 0, 1, 2 and so on. None may be lower than its place. */
  stdio: number[];
  /** Descriptors that it must not hold even until it starts its program. */
  close?: number[];
  ownSession: boolean;
}

export interface Ending {
  /** As a shell would give it: 128 plus the number of a signal. */
  code: number;
  signal?: string;
}

export interface Child {
  pid: number;
  ended: Promise<Ending>;
  /** Does nothing once it has ended. With `group`, signals the process group that it leads. */
  kill(signal: NodeJS.Signals, group?: boolean): void;
}

/** Starts a program from any thread, whose namespaces and filters it inherits. Its pid must be given to `adopt` or `waitFor`. */
export function spawnProcess(argv: string[], { env, stdio, close = [], ownSession }: SpawnOptions): number {
  const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  if ([...argv, ...variables].some((word) => word.includes('\0'))) {
    throw new Error('A command or variable cannot hold a NUL character.');
  }
  const [actions, attributes, pid] = [Buffer.alloc(OPAQUE_BYTES), Buffer.alloc(OPAQUE_BYTES), new Int32Array(1)];
  initAttributes(attributes);
  setDefaults(attributes, Buffer.alloc(OPAQUE_BYTES, 0xff));
  setMask(attributes, Buffer.alloc(OPAQUE_BYTES));
  setFlags(attributes, SET_SIGNAL_DEFAULTS | SET_SIGNAL_MASK | (ownSession ? SET_SESSION : 0));
  initActions(actions);
  try {
    for (const fd of close) addClose(actions, fd);
    for (const [place, fd] of stdio.entries()) addDup(actions, fd, place);
    const errno = posixSpawn(pid, argv[0], actions, attributes, [...argv, null], [...variables, null]);
    if (errno === 0) return pid[0] as number;
    const code = getSystemErrorName(-errno);
    throw Object.assign(new Error(`${code}: ${argv[0]} could not be started`), { code });
  } finally {
    destroyActions(actions);
  }
}

/** The same, with nothing to read and nowhere to write. */
export function spawnSilent(argv: string[], options: Omit<SpawnOptions, 'stdio'>): number {
  const nothing = openSync('/dev/null', 'r+');
  try {
    return spawnProcess(argv, { ...options, stdio: [nothing, nothing, nothing] });
  } finally {
    closeSync(nothing);
  }
}

function signalName(number: number): string {
  if (number >= SIGRTMIN) return number === SIGRTMIN ? 'SIGRTMIN' : `SIGRTMIN+${number - SIGRTMIN}`;
  return Object.entries(constants.signals).find(([, value]) => value === number)?.[0] ?? String(number);
}

const running = new Map<number, (ending: Ending) => void>();
const status = new Int32Array(1);
let keepAlive: NodeJS.Timeout | undefined;

function lastEnding(): Ending {
  const [signal, code] = [(status[0] as number) & 0x7f, (status[0] as number) >> 8];
  return signal === 0 ? { code } : { code: 128 + signal, signal: signalName(signal) };
}

/** Blocks until a process that `spawnProcess` started has ended. */
export function waitFor(pid: number): Ending {
  for (;;) {
    try {
      waitpid(pid, status, 0);
      return lastEnding();
    } catch (error) {
      if (codeOf(error) !== 'EINTR') throw error;
    }
  }
}

function reap(pids: Iterable<number>): void {
  for (const pid of pids) {
    if (waitpid(pid, status, WNOHANG) === 0) continue;
    running.get(pid)?.(lastEnding());
    running.delete(pid);
  }
  if (running.size === 0) keepAlive?.unref();
}

/** On the main thread: takes charge of a process that `spawnProcess` started. */
export function adopt(pid: number): Child {
  if (!keepAlive) {
    process.on('SIGCHLD', () => reap(running.keys()));
    keepAlive = setInterval(() => {}, KEEP_ALIVE_MS);
  }
  keepAlive.ref();
  let hasEnded = false;
  const ended = new Promise<Ending>((resolve) =>
    running.set(pid, (ending) => {
      hasEnded = true;
      resolve(ending);
    }),
  );
  reap([pid]);
  return { pid, ended, kill: (signal, group) => void (hasEnded || process.kill(group ? -pid : pid, signal)) };
}

/** Looks the program up on this process's PATH, and throws if it cannot be started. */
export function startProcess(argv: string[], options: SpawnOptions): Child {
  return adopt(spawnProcess(argv, options));
}
