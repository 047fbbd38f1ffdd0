import type { LookupAddress } from 'node:dns';
import { once } from 'node:events';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { promisify } from 'node:util';
import { judgeAddress, type Verdict } from '../../shared/addresses.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type Listing, type Target } from '../../shared/hosts.ts';
import { boundedJobs } from './bounded.ts';
import { ADDRESS_TIMEOUT_MS, CONNECT_TIMEOUT_MS, KEEPALIVE_PROBE_MS, SILENCE_TIMEOUT_MS } from './limits.ts';
import type { ProxyPolicy } from './policy.ts';

export interface Destination extends Target {
  /** The proxy itself speaks TLS to it. */
  secure: boolean;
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

function ownAddresses(): string[] {
  const interfaces = process.getBuiltinModule('node:os').networkInterfaces();
  return Object.values(interfaces).flatMap((entries = []) => entries.map((entry) => entry.address));
}

/**
 * Resolves a name for `net.connect`, which so sees only the addresses that passed and never asks again. Unless the
 * rules forbid them all, it waits for `record`: even a name that has no address has reached a name server.
 */
function checkedLookup(
  target: Target,
  judge: (address: string) => Verdict,
  record: () => Promise<void>,
): LookupFunction {
  const resolve = async (name: string): Promise<LookupAddress[]> => {
    const lookup = promisify(process.getBuiltinModule('node:dns').lookup);
    const found = await runLookup(() =>
      lookup(name, { all: true }).catch(async (error) => {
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
  return tls.connect({ socket: socket.setTimeout(0), host: name, servername: isIP(name) ? '' : name });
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
): Promise<Socket> {
  const { name, port } = to;
  const host = formatTarget(to);
  const record = () => policy.allowed(host);
  const machine = { addresses: ownAddresses(), boxPort: policy.boxPort };
  const judge = (address: string) => judgeAddress(address, port, listing === 'exact', machine);
  const check = (address: string) => {
    const verdict = judge(address);
    // An exact entry answers both complaints, and the plainer one is that there is no entry.
    if (verdict === 'needs-exact-entry' && listing === 'none') return;
    if (verdict !== 'allowed') throw new Blocked(to, verdict);
  };
  if (isIP(name)) check(name);
  if (listing === 'none') throw new Blocked(to, 'unlisted');
  if (isIP(name)) await record();

  signal.throwIfAborted();
  const socket = connect({
    host: name,
    port,
    lookup: checkedLookup(to, judge, record),
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS,
    allowHalfOpen: true,
  });
  await established(socket, 'connect', signal);

  // The list of interfaces leaves out those with no carrier, whose addresses still answer. The source address that the
  // kernel chose gives such a one away before a byte is sent.
  if (socket.localAddress) machine.addresses.push(socket.localAddress);
  if (socket.remoteAddress) check(socket.remoteAddress);
  socket.setNoDelay().setKeepAlive(true, KEEPALIVE_PROBE_MS);

  const carrier = to.secure ? secure(socket, name) : socket;
  policy.connected(host, carrier);
  if (to.secure) await established(carrier, 'secureConnect', signal);
  return carrier.setTimeout(SILENCE_TIMEOUT_MS);
}
