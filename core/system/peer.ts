import type { Socket } from 'node:net';
import { declare } from './libc.ts';

const SOL_SOCKET = 1;
const SO_PEERCRED = 17;

const getsockopt = declare('int getsockopt(int fd, int level, int name, void *value, void *length)');

/** The uid that the process at the other end of a Unix socket had when it connected, as the kernel tells it. */
export function peerUid(socket: Socket): number {
  // Node has no public way to a socket's descriptor.
  const { fd } = (socket as unknown as { _handle: { fd: number } })._handle;
  const credentials = new Uint32Array(3);
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, Uint32Array.of(credentials.byteLength));
  return credentials[1] as number;
}
