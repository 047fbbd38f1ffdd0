import { closeSync } from 'node:fs';
import { declare } from '../system/libc.ts';
import type { Listener } from './types.ts';

const AF_INET = 2;
const SOCK_STREAM_CLOEXEC = 0x80001;
const SIOCSIFFLAGS = 0x8914;
const IFF_UP = 1;
const BACKLOG = 511;

const socket = declare('int socket(int family, int type, int protocol)');
const bind = declare('int bind(int fd, void *address, uint length)');
const listen = declare('int listen(int fd, int backlog)');
const getsockname = declare('int getsockname(int fd, void *address, void *length)');
const ioctl = declare('int ioctl(int fd, ulong request, void *argument)');

export interface Port {
  fd: number;
  port: number;
}

/** Listens on a free port of 127.0.0.1 in this thread's network namespace, whose loopback is down if it is `fresh`. */
export function listenOnLoopback(fresh: boolean): Port {
  const fd = socket(AF_INET, SOCK_STREAM_CLOEXEC, 0);
  try {
    if (fresh) {
      const request = Buffer.alloc(40);
      request.write('lo');
      new Uint16Array(request.buffer)[8] = IFF_UP;
      ioctl(fd, SIOCSIFFLAGS, request);
    }
    const address = Buffer.alloc(16);
    new Uint16Array(address.buffer)[0] = AF_INET;
    address.set([127, 0, 0, 1], 4);
    bind(fd, address, address.length);
    listen(fd, BACKLOG);
    getsockname(fd, address, Uint32Array.of(address.length));
    return { fd, port: address.readUInt16BE(2) };
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Takes over the socket. Closing it twice does no harm. */
export function listenerOf(fd: number): Listener {
  let isOpen = true;
  return {
    fd,
    close() {
      if (isOpen) closeSync(fd);
      isOpen = false;
    },
  };
}
