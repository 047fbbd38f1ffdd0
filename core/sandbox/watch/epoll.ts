import { codeOf } from '../../../shared/errors.ts';
import { O_CLOEXEC } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';

const [ADD, REMOVE] = [1, 2];
const READABLE = 1;
/** The structure is packed on x86-64 only. Its last eight bytes are the caller's. */
const EVENT_BYTES = process.arch === 'x64' ? 12 : 16;
const EVENTS_AT_ONCE = 64;

const create = declare('int epoll_create1(int flags)');
const control = declare('int epoll_ctl(int set, int operation, int fd, void *event)');
const wait = declare('int epoll_wait(int set, void *events, int most, int timeoutMs)');

/** Waits for any of many descriptors, on a thread that may block. Those that stay ready take turns. */
export class Epoll {
  private readonly fd = create(O_CLOEXEC);
  private readonly members = new Set<number>();
  private readonly events = Buffer.alloc(EVENT_BYTES * EVENTS_AT_ONCE);

  /** Adds the descriptor or removes it, unless that is so already. */
  include(fd: number, included: boolean): void {
    if (included === this.members.has(fd)) return;
    const event = Buffer.alloc(EVENT_BYTES);
    event.writeUInt32LE(READABLE, 0);
    event.writeInt32LE(fd, EVENT_BYTES - 8);
    control(this.fd, included ? ADD : REMOVE, fd, event);
    if (included) this.members.add(fd);
    else this.members.delete(fd);
  }

  /** The descriptors that can be read, or have hung up. With a timeout of -1 it waits for one. */
  ready(timeoutMs: number): { fd: number; isReadable: boolean }[] {
    const { events } = this;
    const ready = [];
    try {
      const end = wait(this.fd, events, EVENTS_AT_ONCE, timeoutMs) * EVENT_BYTES;
      for (let at = 0; at < end; at += EVENT_BYTES) {
        ready.push({
          fd: events.readInt32LE(at + EVENT_BYTES - 8),
          isReadable: (events.readUInt32LE(at) & READABLE) !== 0,
        });
      }
    } catch (error) {
      if (codeOf(error) !== 'EINTR') throw error;
    }
    return ready;
  }
}
