import { type ChildProcess, spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { Socket } from 'node:net';
import { PassThrough, type Readable } from 'node:stream';
import { codeOf } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { fcntl, pipe } from '../system/libc.ts';
import { adopt, type Child, type Ending, type SpawnOptions, spawnProcess } from '../system/spawn.ts';
import { SYSTEM_PATH } from './inside.ts';
import { report } from './report.ts';
import type { Exit, Worker } from './types.ts';

const F_SETFD = 2;
const FD_CLOEXEC = 1;
/** The most that a user can make a pipe hold. */
const PIPE_BYTES = MIB;

/** Stops the core's children from getting the descriptors that it inherited. Node does so only for the first few. */
export function withholdDescriptors(): void {
  for (const fd of fs.readdirSync('/proc/self/fd').map(Number)) {
    try {
      if (fd > 2) fcntl(fd, F_SETFD, FD_CLOEXEC);
    } catch {
      // This was the descriptor with which the folder was listed, and it is closed by now.
    }
  }
}

/**
 * The last step of a launch, run as the task's user. The task's variables arrive as arguments and take effect only
 * here, so that none reaches a program that is still root.
 */
const LAUNCH = `
umask 022
cd "$1" || exit 126
found=$(PATH=$2; command -v -- "$3")
case $3 in */*) [ -e "$3" ] || found= ;; esac
[ -n "$found" ] || { printf 'The program %s was not found.\\n' "$3" >&2; exit 127; }
shift 3
exec env -i -- "$@"`;

export function launcher(cwd: string, env: Record<string, string>, command: string[]): string[] {
  const [program = ''] = command;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  // env would take such a program's name for one more variable.
  const runner = program.includes('=') ? ['/bin/sh', '-c', 'exec "$@"', 'sh'] : [];
  return ['/bin/sh', '-c', LAUNCH, 'boxlog', cwd, env.PATH ?? '', program, ...variables, ...runner, ...command];
}

/** Starts a program in a session of its own, with nothing of the core's environment. */
export function spawnClean([program = '', ...args]: string[], stdio: (number | 'pipe' | 'ignore')[]): ChildProcess {
  return spawn(program, args, { stdio, cwd: '/', env: { PATH: SYSTEM_PATH }, detached: true });
}

/** Resolves when a helper process has ended or has failed to start. */
export function endOf(helper: ChildProcess): Promise<unknown> {
  return new Promise((resolve) => helper.on('error', resolve).on('exit', resolve));
}

export function exitOf({ code, signal }: Ending): Exit {
  return signal ? { code, cause: `The worker was killed by the signal ${signal}.` } : { code };
}

/** A real pipe, which unlike Node's socket pairs can be opened again as /dev/stdout, by `uid`. */
function pipeOf(uid: number | undefined): { read: number; write: number } {
  const [read, write] = pipe();
  if (uid !== undefined) fs.fchownSync(read, uid, uid);
  return { read, write };
}

/** What a pipe or a terminal gives until `finish`, which takes the rest and waits for no process that still holds the other end. */
export function outputOf(
  fd: number,
  source = new Socket({ fd, writable: false }),
): { stream: Readable; finish(): void } {
  const stream = new PassThrough();
  source.on('error', () => {}).pipe(stream, { end: false });
  const finish = () => {
    source.unpipe();
    const buffered = source.read();
    if (buffered) stream.write(buffered);
    try {
      const rest = Buffer.allocUnsafe(PIPE_BYTES);
      // A terminal gives a few KiB with each read.
      for (let [at, count] = [0, 1]; !source.destroyed && count > 0 && at < rest.length; at += count) {
        count = fs.readSync(fd, rest, at, rest.length - at, null);
        stream.write(Buffer.from(rest.subarray(at, at + count)));
      }
    } catch (error) {
      // EAGAIN means that the pipe is empty.
      if (codeOf(error) !== 'EAGAIN') report("The end of a task's output was not read")(error);
    }
    source.destroy();
    stream.end();
  };
  return { stream, finish };
}

export interface Piped {
  child: Child;
  streams: Pick<Worker, 'stdin' | 'stdout' | 'stderr' | 'resize'>;
  /** Ends the streams, once the task's processes are gone. */
  finish(): void;
}

/** Starts a process, here or on another thread, and gives its pid. */
export type Spawner = (argv: string[], options: SpawnOptions) => number | Promise<number>;

export async function spawnPiped(argv: string[], uid?: number, start: Spawner = spawnProcess): Promise<Piped> {
  const [input, out, err] = [pipeOf(uid), pipeOf(uid), pipeOf(uid)];
  // A worker need not read its input.
  const stdin = new Socket({ fd: input.write, readable: false }).on('error', () => {});
  const [stdout, stderr] = [outputOf(out.read), outputOf(err.read)];
  const finish = () => {
    stdin.destroy();
    stdout.finish();
    stderr.finish();
  };
  const theirs = [input.read, out.write, err.write];
  try {
    return {
      child: adopt(await start(argv, { env: { PATH: SYSTEM_PATH }, stdio: theirs, ownSession: true })),
      streams: { stdin, stdout: stdout.stream, stderr: stderr.stream },
      finish,
    };
  } catch (error) {
    finish();
    throw error;
  } finally {
    for (const fd of theirs) fs.closeSync(fd);
  }
}
