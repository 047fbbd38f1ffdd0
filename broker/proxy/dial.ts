import type { LookupAddress } from 'node:dns';
import { once } from 'node:events';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { isThisMachine, judgeAddress, type Verdict } from '../../shared/addresses.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type Listing, type Target } from '../../shared/hosts.ts';
import { type OutboundProxy, proxyFor } from '../../shared/outbound.ts';
import { trustedContext } from './authorities.ts';
import { boundedJobs } from './bounded.ts';
import {
  ADDRESS_TIMEOUT_MS,
  CONNECT_TIMEOUT_MS,
  KEEPALIVE_PROBE_MS,
  PRECHECK_TIMEOUT_MS,
  SILENCE_TIMEOUT_MS,
} from './limits.ts';
import { openTunnel } from './outbound.ts';
import type { ProxyPolicy } from './policy.ts';
import { unreachable } from './refusals.ts';

export interface Destination extends Target {
  /** The proxy itself speaks TLS to it. */
  secure: boolean;
  /** The connection is for one HTTP request, which the machine's own proxy may be given as it is. */
  isOneRequest?: boolean;
}

export interface Connection {
  socket: Socket;
  /** If set, the socket leads to this proxy and no further, so a request must name its whole URL. */
  relay?: OutboundProxy;
}

type Obstacle = Exclude<Verdict, 'allowed'> | 'unlisted' | 'against-policy' | 'denied' | 'not-asked';

const REASONS: Record<Obstacle, (host: string) => string> = {
  unlisted: (host) => `it is not among the task's hosts. To allow it, run the task with --host ${host}`,
  'needs-exact-entry': (host) =>
    `it is on this machine or a private network, which takes the exact name and port. To allow it, run the task with --host ${host}`,
  'against-policy': () =>
    "it is on this machine or a private network, which the box's policy does not open to this task",
  denied: () => 'a person was asked, and said no',
  'not-asked': () => "it is not among the task's hosts, and nobody was asked.",
  never: () => 'link-local, multicast and unspecified addresses are never reached, whatever the hosts',
  'box-port': () => "the box's own port is never reached, whatever the hosts",
};

/** The rules forbid a connection. */
export class Blocked extends Refusal {
  readonly obstacle: Obstacle;

  constructor(target: Target, obstacle: Obstacle, detail = '') {
    const host = formatTarget(target);
    super('forbidden', `boxlog blocked ${host}: ${REASONS[obstacle](host)} ${detail}`.trimEnd());
    this.obstacle = obstacle;
  }
}

const runLookup = boundedJobs('lookups of names');

const lookUp = (name: string) => promisify(process.getBuiltinModule('node:dns').lookup)(name, { all: true });

function ownAddresses(): string[] {
  const interfaces = process.getBuiltinModule('node:os').networkInterfaces();
  return Object.values(interfaces).flatMap((entries = []) => entries.map((entry) => entry.address));
}

/**
 * Resolves a name for `net.connect`, which then sees only the addresses that the rules allow and does no lookup of its
 * own. Unless the rules forbid them all, it waits for `record`. It does so even if the name has no address, because the
 * name itself has left the machine in the question to the name server.
 */
function checkedLookup(
  target: Target,
  judge: (address: string) => Verdict,
  record: () => Promise<void>,
): LookupFunction {
  const resolve = async (name: string): Promise<LookupAddress[]> => {
    const found = await runLookup(() =>
      lookUp(name).catch(async (error) => {
        await record();
        throw error;
      }),
    );
    const verdicts = found.map(({ address }) => judge(address));
    const allowed = found.filter((_, index) => verdicts[index] === 'allowed');
    const obstacle = verdicts.find((verdict) => verdict !== 'allowed');
    if (obstacle && allowed.length === 0) throw new Blocked(target, obstacle);
    await record();
    return allowed;
  };
  return (name, _options, done) =>
    void resolve(name).then(
      (allowed) => done(null, allowed),
      (error) => done(error, []),
    );
}

const timedOut = () => Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' });

/** Waits for `event`. From here on an error or a silence destroys the socket, which its users see as its end. */
async function established(socket: Socket, event: string, signal: AbortSignal): Promise<void> {
  socket.on('error', () => {});
  socket.on('timeout', () => socket.destroy(timedOut())).setTimeout(CONNECT_TIMEOUT_MS);
  signal.addEventListener('abort', () => socket.destroy());
  await once(socket, event, { signal });
}

function secure(socket: Socket, name: string): Socket {
  const tls = process.getBuiltinModule('node:tls');
  return tls.connect({
    socket: socket.setTimeout(0),
    host: name,
    servername: isIP(name) ? '' : name,
    secureContext: trustedContext(),
  });
}

async function connectTo({ name, port }: Target, signal: AbortSignal, lookup?: LookupFunction): Promise<Socket> {
  signal.throwIfAborted();
  const socket = connect({
    host: name,
    port,
    lookup,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS,
    allowHalfOpen: true,
  });
  await established(socket, 'connect', signal);
  return socket.setNoDelay().setKeepAlive(true, KEEPALIVE_PROBE_MS);
}

/**
 * The machine's own proxy, if the way to the target leads through it. That proxy chooses among a name's addresses, so
 * each one that the name has here must pass `check`. A name that has none here is left to it.
 */
async function checkedProxy(to: Destination, policy: ProxyPolicy, check: (address: string) => void) {
  const isPlainHttp = !to.secure && ('path' in to || to.port === 80);
  const proxy = proxyFor(policy.proxyVariables, to, isPlainHttp ? 'http' : 'https');
  if (!proxy || isIP(to.name)) return proxy;
  const lookup = runLookup(() => lookUp(to.name).catch((): LookupAddress[] => []));
  const found = await Promise.race([lookup, sleep(PRECHECK_TIMEOUT_MS, [], { ref: false })]);
  if (found.some(({ address }) => isThisMachine(address))) return undefined;
  for (const { address } of found) check(address);
  return proxy;
}

async function throughProxy(to: Destination, proxy: OutboundProxy, signal: AbortSignal): Promise<Connection> {
  const reach = async () => {
    const plain = await connectTo(proxy, signal);
    if (!proxy.secure) return plain;
    const socket = secure(plain, proxy.name);
    await established(socket, 'secureConnect', signal);
    return socket;
  };
  const socket = await reach().catch((error) => Promise.reject(unreachable("The machine's own proxy", error)));
  // Many proxies open tunnels only to port 443.
  if (to.isOneRequest && !to.secure) return { socket, relay: proxy };
  await openTunnel(socket, proxy, formatTarget(to), signal);
  return { socket };
}

/**
 * The only way out of a task. Resolves to a connection to an address that the rules allow, which is on record and
 * counted. Rejects with `Blocked`, with the log's refusal, or with the system's error. A name that is not listed is not
 * even looked up. `signal` closes the connection, at any time.
 */
export async function dial(
  to: Destination,
  listing: Listing,
  policy: ProxyPolicy,
  signal: AbortSignal,
): Promise<Connection> {
  const { name, port } = to;
  const host = formatTarget(to);
  const record = () => policy.allowed(host);
  const machine = { addresses: ownAddresses(), boxPort: policy.boxPort };
  const judge = (address: string) => judgeAddress(address, port, listing === 'exact', machine);
  const check = (address: string) => {
    const verdict = judge(address);
    // A private address that is not listed at all is refused below as unlisted. That reason is plainer, and the same
    // entry mends both.
    if (verdict === 'needs-exact-entry' && listing === 'none') return;
    if (verdict !== 'allowed') throw new Blocked(to, verdict);
  };
  if (isIP(name)) check(name);
  // This comes first because the refusal of an unlisted host suggests an entry, and none opens the box's own port.
  if (isThisMachine(name) && port === policy.boxPort) throw new Blocked(to, 'box-port');
  if (listing === 'none') throw new Blocked(to, 'unlisted');
  const proxy = await checkedProxy(to, policy, check);
  if (proxy || isIP(name)) await record();

  const { socket, relay }: Connection = proxy
    ? await throughProxy(to, proxy, signal)
    : { socket: await connectTo(to, signal, checkedLookup(to, judge, record)) };
  if (!proxy) {
    // Node's list of interfaces leaves out those with no carrier, though their addresses still answer. A connection to
    // one of them has that same address as its source, so a second check catches it before a byte is sent.
    if (socket.localAddress) machine.addresses.push(socket.localAddress);
    if (socket.remoteAddress) check(socket.remoteAddress);
  }

  const carrier = to.secure ? secure(socket, name) : socket;
  policy.connected(host, carrier);
  if (to.secure) await established(carrier, 'secureConnect', signal);
  return { socket: carrier.setTimeout(SILENCE_TIMEOUT_MS), relay };
}
