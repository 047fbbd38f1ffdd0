import * as fs from 'node:fs';
import { constants } from 'node:os';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';

const PAGE_BYTES = 4096;
const POINTER_BYTES = 8;

/** A call that the watcher fails itself, as the kernel would have. What it can't read, it does not let through. */
export class BadCall {
  readonly errno: number;

  constructor(code: keyof typeof constants.errno) {
    this.errno = constants.errno[code];
  }
}

/** Some processors ignore the top byte of an address, and programs keep marks there. */
export function pointerAt(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset) + (bytes.readUInt32LE(offset + 4) & 0xffffff) * 2 ** 32;
}

/** The page that was read last. A program's arguments mostly lie side by side. */
const page = Buffer.alloc(PAGE_BYTES);

/** The memory of a process that waits in a system call. Whatever is not there throws a `BadCall`. */
export class Memory {
  private readonly fd: number;
  private pageStart = -1;

  private constructor(fd: number) {
    this.fd = fd;
  }

  /** Unlike process_vm_readv, this file never waits for a page that the process itself is to supply. */
  static of<T>(thread: number, use: (memory: Memory) => T): T {
    return using(fs.openSync(`/proc/${thread}/mem`, 'r'), (fd) => use(new Memory(fd)));
  }

  bytes(address: number, length: number): Buffer {
    return this.fill(Buffer.allocUnsafe(length), address);
  }

  /** The bytes up to a zero. Throws `tooLong` if there is none within `limitBytes`. */
  string(address: number, limitBytes: number, tooLong: 'E2BIG' | 'ENAMETOOLONG'): Buffer {
    const parts: Buffer[] = [];
    for (let length = 0; ; ) {
      const start = this.load(address + length);
      const zero = page.indexOf(0, start);
      const part = Buffer.from(page.subarray(start, zero < 0 ? PAGE_BYTES : zero));
      length += part.length;
      if (length >= limitBytes) throw new BadCall(tooLong);
      if (zero >= 0) return parts.length === 0 ? part : Buffer.concat([...parts, part]);
      parts.push(part);
    }
  }

  /** The pointers up to a null one, as in `argv`. */
  pointers(address: number, most: number): number[] {
    const pointers: number[] = [];
    for (let at = address; at !== 0; at += POINTER_BYTES) {
      const offset = this.load(at);
      const isInPage = offset + POINTER_BYTES <= PAGE_BYTES;
      const pointer = isInPage ? pointerAt(page, offset) : pointerAt(this.bytes(at, POINTER_BYTES), 0);
      if (pointer === 0) break;
      if (pointers.push(pointer) > most) throw new BadCall('E2BIG');
    }
    return pointers;
  }

  /** Reads the page that holds this address, and returns where in it that is. */
  private load(address: number): number {
    const start = Math.floor(address / PAGE_BYTES) * PAGE_BYTES;
    if (start !== this.pageStart) this.fill(page, start);
    this.pageStart = start;
    return address - start;
  }

  private fill(bytes: Buffer, address: number): Buffer {
    try {
      const { length } = bytes;
      if (Number.isSafeInteger(address + length) && fs.readSync(this.fd, bytes, 0, length, address) === length)
        return bytes;
    } catch (error) {
      if (codeOf(error) !== 'EIO') throw error;
    }
    throw new BadCall('EFAULT');
  }
}
