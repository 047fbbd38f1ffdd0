import { BlockList, isIP, isIPv4 } from 'node:net';
import { ipv4Of } from './hosts.ts';

export interface Machine {
  /** The addresses of its network interfaces. */
  addresses: string[];
  boxPort: number;
}

export type Verdict = 'allowed' | 'needs-exact-entry' | 'never' | 'box-port';

const familyOf = (address: string) => (isIPv4(address) ? 'ipv4' : 'ipv6');

function listOf(ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [base = '', bits] = range.split('/');
    if (bits) list.addSubnet(base, Number(bits), familyOf(base));
    else list.addAddress(base, familyOf(base));
  }
  return list;
}

/** A test for these subnets and addresses. An IPv4 range also covers its IPv4-mapped form. */
function within(...ranges: string[]): (address: string) => boolean {
  // Made at the first test, since every broker loads this file as it starts, and many test no address.
  let list: BlockList | undefined;
  return (address) => {
    list ??= listOf(ranges);
    return list.check(address, familyOf(address));
  };
}

const isNeverReached = within(
  ...['169.254.0.0/16', 'fe80::/10'], // link-local, where clouds serve a machine's credentials
  ...['0.0.0.0/8', '::'], // unspecified, which Linux takes for this machine
  ...['224.0.0.0/4', 'ff00::/8', '255.255.255.255'], // multicast and broadcast
);
const isLoopback = within('127.0.0.0/8', '::1');
const isPrivate = within(
  ...['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'],
  '100.64.0.0/10', // carrier-grade NAT, and overlay networks
  ...['192.0.0.0/24', '198.18.0.0/15', '240.0.0.0/4', '2001::/23'], // reserved, yet used inside networks
  ...['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32', '3fff::/20'], // documentation
  '168.63.129.16', // Azure's host agent
);
const isGlobalIpv6 = within('2000::/3');
/** IPv4-mapped, IPv4-translated, IPv4-compatible and NAT64 addresses end in an IPv4 address. */
const endsInIpv4 = within('::ffff:0:0/96', '::ffff:0:0:0/96', '::/96', '64:ff9b::/96');
const is6to4 = within('2002::/16');

function groupsOf(ipv6: string): string[] {
  // The URL parser rewrites a dotted ending as two groups.
  const halves = new URL(`http://[${ipv6}]`).hostname.slice(1, -1).split('::');
  const [head = [], tail = []] = halves.map((half) => half.match(/\w+/g) ?? []);
  return [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
}

/** An address as the kernel holds it: 4 bytes, or 16. */
export function bytesOf(address: string): Buffer {
  if (isIPv4(address)) return Buffer.from(address.split('.').map(Number));
  const digits = groupsOf(address).map((group) => group.padStart(4, '0'));
  return Buffer.from(digits.join(''), 'hex');
}

/** True for a loopback address, and for a name that always means one. It looks no name up. */
export function isThisMachine(name: string): boolean {
  return isIP(name) ? isLoopback(name) : name === 'localhost' || name.endsWith('.localhost');
}

/** The IPv4 address at which packets for this address end up, if any; else the address itself. */
function destinationOf(address: string): string {
  if (isIPv4(address) || isLoopback(address)) return address;
  const at = endsInIpv4(address) ? 6 : is6to4(address) ? 1 : undefined;
  if (at === undefined) return address;
  const [high = '0', low = '0'] = groupsOf(address).slice(at);
  return ipv4Of(high, low);
}

/** False for a name that always means this machine, and for an address that is not public. It looks no name up. */
export function isPublicName(name: string): boolean {
  if (!isIP(name)) return !isThisMachine(name);
  return judgeAddress(name, 1, false, { addresses: [], boxPort: 0 }) === 'allowed';
}

/** Whether a host that the task's `hosts` list may be reached at this address. `exact`: it is listed as `name:port`. */
export function judgeAddress(address: string, port: number, exact: boolean, machine: Machine): Verdict {
  // Only an address that is local to a link needs a zone.
  if (!isIP(address) || address.includes('%')) return 'never';
  const destination = destinationOf(address);
  if (isNeverReached(destination)) return 'never';

  const onThisMachine = isLoopback(destination) || [address, destination].some(within(...machine.addresses));
  if (onThisMachine && port === machine.boxPort) return 'box-port';

  const isPublic = !onThisMachine && !isPrivate(destination) && (isIPv4(destination) || isGlobalIpv6(destination));
  return isPublic || exact ? 'allowed' : 'needs-exact-entry';
}
