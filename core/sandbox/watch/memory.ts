import * as fs from 'node:fs';
import { constants } from 'node:os';
import { codeOf } from '../../../shared/errors.ts';
import { using } from '../../system/files.ts';

const PAGE_BYTES = 4096;
const POINTER_BYTES = 8;
/** Some processors ignore the top byte of an address, and programs keep marks there. */
const ADDRESS_BITS = 56;

/** A call that the watcher fails itself, as the kernel would have. What it can't read, it does not let through. */
export class BadCall {
  readonly errno: number;

  constructor(code: keyof typeof constants.errno) {
    this.errno = constants.errno[code];
  }
}

/** The memory of a process that waits in a system call. Whatever is not there throws a `BadCall`. */
export class Memory {
  private readonly fd: number;
  /** A program's arguments mostly lie side by side. */
  private lastPage: { start: bigint; bytes: Buffer } = { start: -1n, bytes: Buffer.alloc(0) };

  private constructor(fd: number) {
    this.fd = fd;
  }

  /** Unlike process_vm_readv, this file never waits for a page that the process itself is to supply. */
  static of<T>(thread: number, use: (memory: Memory) => T): T {
    return using(fs.openSync(`/proc/${thread}/mem`, 'r'), (fd) => use(new Memory(fd)));
  }

  bytes(address: bigint, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    try {
      if (fs.readSync(this.fd, bytes, 0, length, BigInt.asUintN(ADDRESS_BITS, address)) === length) return bytes;
    } catch (error) {
      if (codeOf(error) !== 'EIO') throw error;
    }
    throw new BadCall('EFAULT');
  }

  /** The bytes up to a zero. Throws `tooLong` if there is none within `limitBytes`. */
  string(address: bigint, limitBytes: number, tooLong: 'E2BIG' | 'ENAMETOOLONG'): Buffer {
    const parts: Buffer[] = [];
    for (let length = 0; length < limitBytes; ) {
      const rest = this.restOfPage(address + BigInt(length));
      const end = rest.indexOf(0);
      if (end >= 0 && length + end < limitBytes) return Buffer.concat([...parts, rest.subarray(0, end)]);
      parts.push(rest);
      length += rest.length;
    }
    throw new BadCall(tooLong);
  }

  /** The pointers up to a null one, as in `argv`. */
  pointers(address: bigint, most: number): BigUint64Array {
    if (address === 0n) return new BigUint64Array(0);
    const parts: Buffer[] = [];
    for (let count = 0; count <= most; ) {
      const at = address + BigInt(count * POINTER_BYTES);
      const rest = this.restOfPage(at);
      const whole = rest.length - (rest.length % POINTER_BYTES);
      const part = whole > 0 ? rest.subarray(0, whole) : this.bytes(at, POINTER_BYTES);
      const end = asPointers(part).indexOf(0n);
      if (end >= 0) return asPointers(Buffer.concat([...parts, part.subarray(0, end * POINTER_BYTES)]));
      parts.push(part);
      count += part.length / POINTER_BYTES;
    }
    throw new BadCall('E2BIG');
  }

  private restOfPage(address: bigint): Buffer {
    const offset = address % BigInt(PAGE_BYTES);
    const start = address - offset;
    if (start !== this.lastPage.start) this.lastPage = { start, bytes: this.bytes(start, PAGE_BYTES) };
    return this.lastPage.bytes.subarray(Number(offset));
  }
}

function asPointers(bytes: Buffer): BigUint64Array {
  const aligned = bytes.byteOffset % POINTER_BYTES === 0 ? bytes : new Uint8Array(bytes);
  return new BigUint64Array(aligned.buffer, aligned.byteOffset, aligned.length / POINTER_BYTES);
}
