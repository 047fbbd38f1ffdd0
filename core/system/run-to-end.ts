// Runs a program from a thread that may block. Node's `spawnSync` forks the whole core, which takes milliseconds and
// holds up every other thread meanwhile.
import * as fs from 'node:fs';
import { KIB } from '../../shared/limits.ts';
import { using } from './files.ts';
import { declare, fcntl, pipe } from './libc.ts';
import { type SpawnOptions, spawnProcess, waitFor } from './spawn.ts';

const [MFD_CLOEXEC, MFD_ALLOW_SEALING] = [1, 2];
const [F_ADD_SEALS, F_SEAL_GROW] = [1033, 4];
const CHUNK_BYTES = 64 * KIB;
const ERRORS_BYTES = 64 * KIB;

const createInMemory = declare('int memfd_create(const char *name, uint flags)');
const memoryFile = (): number => createInMemory('boxlog', MFD_CLOEXEC | MFD_ALLOW_SEALING);

export interface Call {
  env: SpawnOptions['env'];
  /** Bytes, or an open file. */
  input?: Buffer | number;
  /** An open file to take what it prints. */
  output?: number;
  /** If it prints more, its output is closed. */
  mostBytes?: number;
}

export interface Ran {
  /** As a shell would give it. */
  code: number;
  /** Undefined if it printed too much. */
  stdout: Buffer | undefined;
  /** The start of its errors, with a character for each byte. */
  stderr: string;
}

function readToEnd(fd: number, mostBytes: number): Buffer | undefined {
  const [chunks, chunk]: [Buffer[], Buffer] = [[], Buffer.allocUnsafe(CHUNK_BYTES)];
  for (let total = 0; total <= mostBytes; ) {
    const length = fs.readSync(fd, chunk);
    if (length === 0) return Buffer.concat(chunks);
    chunks.push(Buffer.from(chunk.subarray(0, length)));
    total += length;
  }
  return undefined;
}

function withInput<T>(input: Buffer | number, use: (fd: number) => T): T {
  if (typeof input === 'number') return use(input);
  return using(memoryFile(), (fd) => {
    // Writing at a position leaves the file's own at its start.
    for (let at = 0; at < input.length; ) at += fs.writeSync(fd, input, at, input.length - at, at);
    return use(fd);
  });
}

function run(argv: string[], { env, output, mostBytes = Infinity }: Call, stdin: number, stderr: number) {
  const [printed, toPrint] = pipe();
  let [pid, stdout, code]: [number?, Buffer?, number?] = [];
  try {
    using(printed, () => {
      pid = using(toPrint, () =>
        spawnProcess(argv, { env, stdio: [stdin, output ?? toPrint, stderr], ownSession: false }),
      );
      stdout = readToEnd(printed, mostBytes);
    });
  } finally {
    if (pid !== undefined) code = waitFor(pid).code;
  }
  return { code: code as number, stdout };
}

/** Returns once the program has ended. Throws if it cannot be started. */
export function runToEnd(argv: string[], call: Call): Ran {
  // Its errors go to a file that cannot grow. A second pipe would stop it once full, since only one is read at a time.
  return using(memoryFile(), (errors) => {
    fs.ftruncateSync(errors, ERRORS_BYTES);
    fcntl(errors, F_ADD_SEALS, F_SEAL_GROW);
    const ran = withInput(call.input ?? Buffer.alloc(0), (stdin) => run(argv, call, stdin, errors));
    const said = Buffer.allocUnsafe(ERRORS_BYTES);
    fs.readSync(errors, said, 0, ERRORS_BYTES, 0);
    return { ...ran, stderr: said.toString('latin1', 0, said.includes(0) ? said.indexOf(0) : ERRORS_BYTES) };
  });
}
