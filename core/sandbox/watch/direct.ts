import { isIPv4 } from 'node:net';
import { isMadeUp, RESOLVER } from '../../../shared/direct.ts';
import { DNS_LOOKUPS } from '../../../shared/events/observed.ts';
import { formatTarget, type Target } from '../../../shared/hosts.ts';
import { declare } from '../../system/libc.ts';

/** Loopback, and the unspecified address, which Linux takes for it. The proxy is there, and the task's own servers. */
const OWN_ADDRESS = /^(127\..*|0\.0\.0\.0|::1?)$/;

const getxattr = declare('long getxattr(const char *path, const char *name, void *value, ulong bytes)');

/** Which addresses lead to a task's broker, besides the made-up ones. The broker records what comes of those. */
export interface Steered {
  addresses: Set<string>;
  anyIpv4: boolean;
}

/** Whether this descriptor of a thread is a TCP socket. */
export function isTcp(thread: number, fd: number): boolean {
  const name = Buffer.alloc(32);
  try {
    getxattr(`/proc/${thread}/fd/${fd}`, 'system.sockprotoname', name, name.length);
  } catch {
    // It is no socket, so the call will fail.
  }
  return name.toString('latin1').startsWith('TCP');
}

function leadsToBroker({ name, port }: Target, { addresses, anyIpv4 }: Steered, usesTcp: () => boolean): boolean {
  if (name === RESOLVER.name && port === RESOLVER.port) return true;
  // The C library connects a UDP socket to each address that it has looked up, only to sort them.
  if (isMadeUp(name) || addresses.has(name)) return true;
  return anyIpv4 && isIPv4(name) && !OWN_ADDRESS.test(name) && usesTcp();
}

/**
 * The one rule for what counts as skipping the broker. Gives the `host` of the `net.blocked` event for a process that
 * goes to this address by itself, or undefined if it may.
 */
export function blockedHostOf(target: Target, steered: Steered | undefined, usesTcp: () => boolean) {
  if (steered && leadsToBroker(target, steered, usesTcp)) return undefined;
  // The machine's resolver may have a loopback address, and no task can listen on this port.
  if (target.port === RESOLVER.port) return DNS_LOOKUPS;
  return OWN_ADDRESS.test(target.name) ? undefined : formatTarget(target);
}
