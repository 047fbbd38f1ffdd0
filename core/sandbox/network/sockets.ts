// Sockets made with the C library, because Node can make none in another network namespace.
import { closeSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { bytesOf } from '../../../shared/addresses.ts';
import { using } from '../../system/files.ts';
import { AF_INET, AF_INET6, ioctl, O_CLOEXEC } from '../../system/kernel.ts';
import { declare } from '../../system/libc.ts';

const [SOCK_STREAM, SOCK_DGRAM] = [1, 2];
const [SOL_SOCKET, SO_REUSEADDR] = [1, 2];
const [SIOCSIFFLAGS, SIOCGSKNS] = [0x8914, 0x894c];
const IFF_UP = 1;
const BACKLOG = 511;

const socket = declare('int socket(int family, int type, int protocol)');
const bind = declare('int bind(int fd, void *address, uint length)');
const listen = declare('int listen(int fd, int backlog)');
const setsockopt = declare('int setsockopt(int fd, int level, int name, void *value, uint length)');
const getsockname = declare('int getsockname(int fd, void *address, void *length)');

export const familyOf = (address: string): number => (isIPv4(address) ? AF_INET : AF_INET6);

export const openSocket = (family: number, type = SOCK_STREAM): number => socket(family, type | O_CLOEXEC, 0);

export const openDatagramSocket = (family: number): number => openSocket(family, SOCK_DGRAM);

/** Opens the network namespace that a socket was made in. */
export const namespaceOf = (fd: number): number => ioctl(fd, SIOCGSKNS, null);

/** A new network namespace's loopback is down. */
export function bringUpLoopback(): void {
  const request = Buffer.alloc(40);
  request.write('lo');
  request.writeUInt16LE(IFF_UP, 16);
  using(openSocket(AF_INET), (fd) => ioctl(fd, SIOCSIFFLAGS, request));
}

/** A socket that listens in this thread's network namespace. Port 0 takes a free one. */
export function listenOn(address: string, port: number, protocol: 'tcp' | 'udp' = 'tcp'): number {
  const family = familyOf(address);
  const name = Buffer.alloc(28);
  name.writeUInt16LE(family);
  name.writeUInt16BE(port, 2);
  name.set(bytesOf(address), family === AF_INET ? 4 : 8);
  const fd = protocol === 'tcp' ? openSocket(family) : openDatagramSocket(family);
  try {
    // The closed connections of an earlier run would hold the port for a minute.
    if (protocol === 'tcp' && port !== 0) setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1), 4);
    bind(fd, name, name.length);
    if (protocol === 'tcp') listen(fd, BACKLOG);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

export function portOf(fd: number): number {
  const name = Buffer.alloc(28);
  getsockname(fd, name, Uint32Array.of(name.length));
  return name.readUInt16BE(2);
}
