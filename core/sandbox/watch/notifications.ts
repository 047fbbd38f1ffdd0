// The kernel's side of a seccomp listener: see seccomp_unotify(2).
import { codeOf } from '../../../shared/errors.ts';
import { ioctl, ioctlValue } from '../../system/kernel.ts';

const [RECEIVE, SEND, IS_VALID, SET_FLAGS] = [0xc0502100, 0xc0182101, 0x40082102, 0x40082104];
const CONTINUE = 1;
const SYNC_WAKE_UP = 1;

/** A system call that waits for the watcher's answer. */
export interface Call {
  id: bigint;
  /** The calling thread, by its id outside the task. */
  thread: number;
  number: number;
  /** Its six arguments, of eight bytes each, until the next call is received. */
  args: Buffer;
}

const request = Buffer.alloc(80);
const args = request.subarray(32);
const response = Buffer.alloc(24);

/** False if the kernel says that the call is gone: its process was killed, or a signal interrupted it. */
function stillThere(fd: number, operation: number, argument: Buffer): boolean {
  try {
    ioctl(fd, operation, argument);
    return true;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return false;
    if (codeOf(error) === 'EINTR') return stillThere(fd, operation, argument);
    throw error;
  }
}

/** Has the caller and the watcher hand one processor back and forth, which is quicker than waking another. */
export function wakeInPlace(listener: number): void {
  try {
    ioctlValue(listener, SET_FLAGS, SYNC_WAKE_UP);
  } catch (error) {
    // Linux 6.6 brought this.
    if (codeOf(error) !== 'EINVAL') throw error;
  }
}

/** Only for a listener that is ready: on any other it would wait. */
export function receive(listener: number): Call | undefined {
  if (!stillThere(listener, RECEIVE, request.fill(0))) return undefined;
  return {
    id: request.readBigUInt64LE(0),
    thread: request.readUInt32LE(8),
    number: request.readInt32LE(16),
    args,
  };
}

/** Whether the call still waits. If so, no other process has its thread's id, so what was read under it is its own. */
export function isWaiting(listener: number, { id }: Call): boolean {
  response.writeBigUInt64LE(id, 0);
  return stillThere(listener, IS_VALID, response);
}

/** Fails the call with `errno`, or with 0 lets the kernel carry it out. */
export function answer(listener: number, { id }: Call, errno: number): void {
  response.writeBigUInt64LE(id, 0);
  response.writeInt32LE(-errno, 16);
  response.writeUInt32LE(errno === 0 ? CONTINUE : 0, 20);
  stillThere(listener, SEND, response);
}
