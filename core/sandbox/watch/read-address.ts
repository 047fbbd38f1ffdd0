// Reads where a connect, sendto, sendmsg or sendmmsg call is going.
import { SocketAddress } from 'node:net';
import type { Target } from '../../../shared/hosts.ts';
import { AF_INET, AF_INET6 } from '../../system/kernel.ts';
import { type Memory, pointerAt } from './memory.ts';

const [IPV4_ADDRESS_BYTES, IPV6_ADDRESS_BYTES] = [16, 24];
const MAPPED_PREFIX = Buffer.from('00000000000000000000ffff', 'hex');
/** A `struct mmsghdr`. Like a `struct msghdr`, it begins with a pointer to the address, and that address's length. */
const [MESSAGE_BYTES, MESSAGE_START_BYTES] = [64, 12];
/** The kernel sends no more in one call. */
const MOST_MESSAGES = 1024;

/** Gives the host to record for a target, or undefined if a process may go there. */
type Judge = (target: Target) => string | undefined;

function targetIn(address: Buffer): Target | undefined {
  const [family, port] = [address.readUInt16LE(0), address.readUInt16BE(2)];
  if (family === AF_INET) return { name: address.subarray(4, 8).join('.'), port };
  if (family !== AF_INET6 || address.length < IPV6_ADDRESS_BYTES) return undefined;
  if (address.subarray(8, 20).equals(MAPPED_PREFIX)) return { name: address.subarray(20).join('.'), port };
  const groups = address.toString('hex', 8).replace(/.{4}(?!$)/g, '$&:');
  return { name: new SocketAddress({ address: groups, family: 'ipv6' }).address, port };
}

/** The host that the socket address at `pointer` names, if going there skips the broker. */
export function readAddress(memory: Memory, pointer: number, length: number, judge: Judge): string | undefined {
  if (pointer === 0 || length < IPV4_ADDRESS_BYTES) return undefined;
  const target = targetIn(memory.bytes(pointer, Math.min(length, IPV6_ADDRESS_BYTES)));
  return target && judge(target);
}

/** The same for the first such of `count` messages. The kernel stops at that one, which it can't send. */
export function readMessages(memory: Memory, pointer: number, count: number, judge: Judge): string | undefined {
  if (count === 0) return undefined;
  const messages = memory.bytes(pointer, (Math.min(count, MOST_MESSAGES) - 1) * MESSAGE_BYTES + MESSAGE_START_BYTES);
  for (let at = 0; at < messages.length; at += MESSAGE_BYTES) {
    const host = readAddress(memory, pointerAt(messages, at), messages.readInt32LE(at + 8), judge);
    if (host) return host;
  }
  return undefined;
}
