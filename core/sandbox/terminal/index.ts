import * as fs from 'node:fs';
import { Readable } from 'node:stream';
import { ReadStream } from 'node:tty';
import type { TerminalSize } from '../../../shared/link/attach.ts';
import { adopt, spawnProcess } from '../../system/spawn.ts';
import { SYSTEM_PATH } from '../inside.ts';
import { outputOf, type Piped, type Spawner } from '../process.ts';
import { keyboardOf, openPty, setSize } from './pty.ts';

/** The first terminal that a session's leader opens becomes its own: the one whose keys send it signals. */
const TAKE_TERMINAL = ['/bin/sh', '-c', ': </proc/self/fd/0 && exec "$@"', 'boxlog'];

export interface TerminalPlan {
  /** The device that makes terminals. A confined task's is its own, so it sees no other terminal. */
  ptmx: string;
  size: TerminalSize;
  uid?: number;
}

/** Starts a process on a new terminal. All that it prints comes as standard output. */
export async function spawnOnTerminal(
  argv: string[],
  { ptmx, size, uid }: TerminalPlan,
  start: Spawner = spawnProcess,
): Promise<Piped> {
  const { master, peer } = openPty(ptmx, size);
  const stdin = keyboardOf(master).on('error', () => {});
  const screen = outputOf(master, new ReadStream(master));
  const resize = (size: TerminalSize) => void (stdin.destroyed || setSize(master, size));
  const finish = () => {
    stdin.destroy();
    screen.finish();
    // Held until now, since the master cannot be read while no process has the terminal open.
    fs.closeSync(peer);
  };
  try {
    if (uid !== undefined) fs.fchownSync(peer, uid, uid);
    const options = { env: { PATH: SYSTEM_PATH }, stdio: [peer, peer, peer], ownSession: true };
    const child = adopt(await start([...TAKE_TERMINAL, ...argv], options));
    return { child, streams: { stdin, stdout: screen.stream, stderr: Readable.from([]), resize }, finish };
  } catch (error) {
    finish();
    throw error;
  }
}
