import { DNS_LOOKUPS } from '../../../shared/events/observed.ts';
import { formatTarget, type Target } from '../../../shared/hosts.ts';

const DNS_PORT = 53;
/** Loopback, and the unspecified address, which Linux takes for it. The proxy is there, and the task's own servers. */
const OWN_ADDRESS = /^(127\..*|0\.0\.0\.0|::1?)$/;

/**
 * The one rule for what counts as skipping the proxy. Gives the `host` of the `net.blocked` event for a process that
 * goes to this address by itself, or undefined if it may.
 */
export function blockedHostOf(target: Target): string | undefined {
  // The machine's resolver may have a loopback address, and no task can listen on this port.
  if (target.port === DNS_PORT) return DNS_LOOKUPS;
  return OWN_ADDRESS.test(target.name) ? undefined : formatTarget(target);
}
