// What would let a task reach a host that was blocked. It names a flag only if that flag can help.
import { isIP } from 'node:net';
import { isThisMachine, judgeAddress } from '../../../../shared/addresses.ts';
import { listingOf, parseHosts, parseTarget } from '../../../../shared/hosts.ts';
import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';

/** `flag` is the one that lists exactly this host, and `boxPort` the box's own TCP port. */
export function adviceOnHost(host: string, flag: string, hosts: string[], boxPort: number): string {
  if ([MASK, CREDENTIAL_MASK].some((mask) => host.includes(mask)))
    return 'Its name holds a key. To allow it, list it or its domain, as in --host "*.example.com"';
  const target = parseTarget(host);
  if (!target) return 'No connection can be made to that.';
  const { name, port } = target;
  const address = isThisMachine(name) ? '127.0.0.1' : name;
  const verdict = isIP(address) && judgeAddress(address, port, true, { addresses: [], boxPort });
  if (verdict === 'box-port') return "That is the box's own port, which no task reaches.";
  if (verdict === 'never') return 'No task reaches a link-local, multicast or unspecified address.';
  const listing = listingOf(parseHosts(hosts), target);
  if (listing === 'exact') {
    return "It is listed, so its address is closed to this task, or the kernel lets only the proxy through: see the core's output.";
  }
  if (isThisMachine(name)) return `The task had no server there. For this machine's, add: ${flag}`;
  if (listing === 'broad') return `Its address is not public. If it is on this machine or your network, add: ${flag}`;
  return `To allow it${isIP(name) ? ' over TCP' : ''}, add: ${flag}`;
}
