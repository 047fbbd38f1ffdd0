// Makes addresses local to this thread's network namespace: see rtnetlink(7).
import { readSync, writeSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import { bytesOf } from '../../../shared/addresses.ts';
import { using } from '../../system/files.ts';
import { familyOf, openDatagramSocket } from './sockets.ts';

const AF_NETLINK = 16;
const [NEW_ADDRESS, NEW_ROUTE] = [20, 24];
const [REQUEST, ACKNOWLEDGE, REPLACE, CREATE] = [0x1, 0x4, 0x100, 0x400];
const [LOCAL_TABLE, BY_BOOT, HOST_SCOPE, LOCAL_TYPE] = [255, 3, 254, 2];
const [DESTINATION, OWN_ADDRESS, INTERFACE, SOURCE] = [1, 2, 4, 7];
const LOOPBACK_INTERFACE = Buffer.of(1, 0, 0, 0);
const HEAD_BYTES = 16;

export interface Subnet {
  address: string;
  /** The whole address if absent. */
  bits?: number;
}

const attribute = (kind: number, value: Buffer) => Buffer.of(4 + value.length, 0, kind, 0, ...value);

/** Sends each request of one kind to the kernel. */
function change(kind: number, bodies: Buffer[][]): void {
  const reply = Buffer.alloc(256);
  using(openDatagramSocket(AF_NETLINK), (fd) => {
    for (const body of bodies) {
      const request = Buffer.concat([Buffer.alloc(HEAD_BYTES), ...body]);
      request.writeUInt32LE(request.length);
      request.writeUInt16LE(kind, 4);
      request.writeUInt16LE(REQUEST | ACKNOWLEDGE | REPLACE | CREATE, 6);
      writeSync(fd, request);
      readSync(fd, reply);
      const error = reply.readInt32LE(HEAD_BYTES);
      if (error !== 0) throw new Error(`${getSystemErrorName(error)}: the task's routes could not be set`);
    }
  });
}

/** As `ip route add local SUBNET dev lo`: packets for it stay in the namespace, where a listener can take them. */
export function routeToLoopback(subnets: Subnet[]): void {
  const routes = subnets.map(({ address, bits }) => {
    const bytes = bytesOf(address);
    return [
      Buffer.of(familyOf(address), bits ?? 8 * bytes.length, 0, 0, LOCAL_TABLE, BY_BOOT, HOST_SCOPE, LOCAL_TYPE),
      Buffer.alloc(4),
      attribute(DESTINATION, bytes),
      attribute(INTERFACE, LOOPBACK_INTERFACE),
      // Otherwise a program that asks for its own address would be told the host's.
      ...(bytes.length === 4 ? [attribute(SOURCE, bytesOf('127.0.0.1'))] : []),
    ];
  });
  change(NEW_ROUTE, routes);
}

/** As `ip address add ADDRESS dev lo`. */
export function addToLoopback(addresses: string[]): void {
  const requests = addresses.map((address) => {
    const bytes = bytesOf(address);
    return [
      Buffer.of(familyOf(address), 8 * bytes.length, 0, HOST_SCOPE),
      LOOPBACK_INTERFACE,
      attribute(OWN_ADDRESS, bytes),
    ];
  });
  change(NEW_ADDRESS, requests);
}
