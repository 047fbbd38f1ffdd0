// What ext4 can be asked to do with a task's own disk, given an open folder on it.
import { declareAsync } from '../../system/libc.ts';
import { diskThreads } from './flusher.ts';

const [EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING] = [0x8004587d, 2];
const [EXT4_IOC_CHECKPOINT, AND_DISCARD] = [0x4004662b, 1];
const FITRIM = 0xc0185879;

const ioctl = declareAsync('int ioctl(int fd, ulong request, void *argument)');
const ask = (fd: number, request: number, argument: ArrayBufferView) =>
  diskThreads.run(() => ioctl(fd, request, argument));

/** Keeps what is not yet written from ever reaching the image. The files are of no use afterwards. */
export function shutDown(fd: number): Promise<void> {
  return ask(fd, EXT4_IOC_SHUTDOWN, Uint32Array.of(WITHOUT_FLUSHING));
}

/** Makes holes in the image where the journal and deleted files were. */
export async function shrink(fd: number): Promise<void> {
  await ask(fd, EXT4_IOC_CHECKPOINT, Uint32Array.of(AND_DISCARD));
  await ask(fd, FITRIM, BigUint64Array.of(0n, 2n ** 63n, 0n));
}
