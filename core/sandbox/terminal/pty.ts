// A pseudo-terminal: the core holds its master end, and a task has the other as its terminal.
import * as fs from 'node:fs';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../shared/errors.ts';
import type { TerminalSize } from '../../../shared/link/attach.ts';
import { ioctl, ioctlValue, O_CLOEXEC } from '../../system/kernel.ts';

const [TCGETS, TCSETS, TIOCSWINSZ, TIOCGPTPEER, TIOCSPTLCK] = [0x5401, 0x5402, 0x5414, 0x5441, 0x40045431];
const IUTF8 = 0x4000;
/** More than the kernel's structure for a terminal's settings takes. The input flags come first. */
const SETTINGS_WORDS = 16;
const { O_RDWR, O_NOCTTY, O_NONBLOCK } = fs.constants;
/** While a terminal takes no more input, the wait between tries doubles up to this. */
const LONGEST_RETRY_MS = 64;

export interface Pty {
  master: number;
  peer: number;
}

export function setSize(master: number, { columns, rows }: TerminalSize): void {
  ioctl(master, TIOCSWINSZ, Uint16Array.of(rows, columns, 0, 0));
}

/** Makes a terminal among those that `ptmx` belongs to. Neither end becomes the core's own terminal. */
export function openPty(ptmx: string, size: TerminalSize): Pty {
  const master = fs.openSync(ptmx, O_RDWR | O_NOCTTY | O_NONBLOCK);
  try {
    ioctl(master, TIOCSPTLCK, Int32Array.of(0));
    setSize(master, size);
    // Without this, a backspace would erase one byte of a letter.
    const settings = new Uint32Array(SETTINGS_WORDS);
    ioctl(master, TCGETS, settings);
    settings[0] = (settings[0] as number) | IUTF8;
    ioctl(master, TCSETS, settings);
    return { master, peer: ioctlValue(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC) };
  } catch (error) {
    fs.closeSync(master);
    throw error;
  }
}

/** How many bytes a terminal took, which is none while its input is full. */
function writeSome(master: number, bytes: Buffer): number {
  try {
    return fs.writeSync(master, bytes);
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return 0;
    throw error;
  }
}

/** Types into a terminal. Node's own stream would block the whole core while the task reads nothing. */
export function keyboardOf(master: number): Writable {
  async function type(bytes: Buffer): Promise<void> {
    // Once the stream is destroyed, its descriptor may be another file's.
    for (let at = 0, waitMs = 1; !keyboard.destroyed; await sleep(waitMs)) {
      const written = writeSome(master, bytes.subarray(at));
      at += written;
      if (at === bytes.length) return;
      waitMs = written > 0 ? 1 : Math.min(2 * waitMs, LONGEST_RETRY_MS);
    }
  }
  const keyboard = new Writable({ write: (bytes, _encoding, done) => void type(bytes).then(() => done(), done) });
  return keyboard;
}
