// Makes addresses local to a network namespace, as `ip route add local ADDRESS/BITS dev lo` does: see rtnetlink(7).
import { readSync, writeSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import { bytesOf } from '../../../shared/addresses.ts';
import { using } from '../../system/files.ts';
import { familyOf, openDatagramSocket } from './sockets.ts';

const AF_NETLINK = 16;
const NEW_ROUTE = 24;
const [REQUEST, ACKNOWLEDGE, REPLACE, CREATE] = [0x1, 0x4, 0x100, 0x400];
const [LOCAL_TABLE, BY_BOOT, HOST_SCOPE, LOCAL_TYPE] = [255, 3, 254, 2];
const [DESTINATION, INTERFACE, SOURCE] = [1, 4, 7];
const LOOPBACK_INTERFACE = Buffer.of(1, 0, 0, 0);
const HEAD_BYTES = 16;

export interface Subnet {
  address: string;
  /** The whole address if absent. */
  bits?: number;
}

const attribute = (kind: number, value: Buffer) => Buffer.of(4 + value.length, 0, kind, 0, ...value);

function requestFor({ address, bits }: Subnet): Buffer {
  const bytes = bytesOf(address);
  const request = Buffer.concat([
    Buffer.alloc(HEAD_BYTES),
    Buffer.of(familyOf(address), bits ?? 8 * bytes.length, 0, 0, LOCAL_TABLE, BY_BOOT, HOST_SCOPE, LOCAL_TYPE),
    Buffer.alloc(4),
    attribute(DESTINATION, bytes),
    attribute(INTERFACE, LOOPBACK_INTERFACE),
    // Otherwise a program that asks for its own address would be told the host's.
    ...(bytes.length === 4 ? [attribute(SOURCE, bytesOf('127.0.0.1'))] : []),
  ]);
  request.writeUInt32LE(request.length);
  request.writeUInt16LE(NEW_ROUTE, 4);
  request.writeUInt16LE(REQUEST | ACKNOWLEDGE | REPLACE | CREATE, 6);
  return request;
}

/** Packets for these subnets then stay in this thread's network namespace, where a listener can take them. */
export function routeToLoopback(subnets: Subnet[]): void {
  const reply = Buffer.alloc(256);
  using(openDatagramSocket(AF_NETLINK), (fd) => {
    for (const subnet of subnets) {
      writeSync(fd, requestFor(subnet));
      readSync(fd, reply);
      const error = reply.readInt32LE(HEAD_BYTES);
      if (error !== 0) throw new Error(`${getSystemErrorName(error)}: no route to ${subnet.address} could be added`);
    }
  });
}
