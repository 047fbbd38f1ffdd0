import type { Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';
import { isPublicName, isThisMachine } from '../../shared/addresses.ts';
import { loopbackAddresses } from '../../shared/direct.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type HostRule, type Listing, listingOf, parseHosts, type Target } from '../../shared/hosts.ts';
import { sparingTheCore } from './bounded.ts';
import { Blocked, type Connection, type Destination, dial } from './dial.ts';
import type { ProxyPolicy } from './policy.ts';
import { unreachable } from './refusals.ts';

/** Decides on every connection of a task to a host, whether it came by way of the proxy or directly. */
export class Gate {
  readonly policy: ProxyPolicy;
  private readonly rules: HostRule[];

  constructor(policy: ProxyPolicy) {
    this.policy = sparingTheCore(policy);
    this.rules = parseHosts(policy.hosts);
  }

  checkRunning(): void {
    if (this.policy.paused()) throw new Refusal('unavailable', 'The box is paused. Try again once it has resumed.');
  }

  /** Lets `use` have a connection to one of the task's hosts or own servers. Rejects with a refusal, after recording a block. */
  async reach(to: Destination, signal: AbortSignal, use: (connection: Connection) => Promise<void>): Promise<void> {
    const host = formatTarget(to);
    const mayBePrivate = this.policy.privateHosts?.includes(host) ?? true;
    try {
      const listing = await this.listingOf(to);
      const socket = listing === 'exact' || to.secure ? undefined : await this.ownServer(to, signal);
      if (socket) return await use({ socket });
      await use(await dial(to, listing === 'exact' && !mayBePrivate ? 'broad' : listing, this.policy, signal));
    } catch (error) {
      // The answer is the same if the event is not on disk. The core keeps it until the log has room.
      if (error instanceof Blocked) await this.policy.blocked(host).catch(() => {});
      const isAgainstPolicy = error instanceof Blocked && error.obstacle === 'needs-exact-entry' && !mayBePrivate;
      const refusal = isAgainstPolicy ? new Blocked(to, 'against-policy') : unreachable(host, error);
      // A task may log the answer, and a key in lower case would not be found in such text.
      const shown = this.policy.scrubHost(host);
      throw shown === host ? refusal : new Refusal(refusal.code, refusal.message.replaceAll(host, shown));
    }
  }

  /** A connection to the task's own server, if the target is local and has one. `signal` closes it. */
  async ownServer({ name, port }: Target, signal: AbortSignal): Promise<Socket | undefined> {
    // Servers print the unspecified address as their own, and Linux takes it for loopback.
    const local = name === '0.0.0.0' || name === '::' ? 'localhost' : name;
    for (const address of isThisMachine(local) ? loopbackAddresses(local) : []) {
      const socket = await this.policy.connectInside(address, port);
      if (!socket) continue;
      socket.allowHalfOpen = true;
      return addAbortSignal(signal, socket.setNoDelay());
    }
    return undefined;
  }

  /** A person's yes opens only public addresses. Until it is given, the name is not even looked up. */
  private async listingOf(to: Destination): Promise<Listing> {
    const listing = listingOf(this.rules, to);
    if (listing !== 'none' || !this.policy.ask || !isPublicName(to.name)) return listing;
    const host = formatTarget(to);
    const answer = await this.policy.ask(host).catch((error) => {
      throw error instanceof Refusal && error.code === 'forbidden'
        ? new Blocked(to, 'not-asked', error.message)
        : error;
    });
    if (answer === 'denied') throw new Blocked(to, 'denied');
    if (answer === 'pending') {
      throw new Refusal('unavailable', `boxlog is waiting for a person to allow ${host}. Try again once they have.`);
    }
    this.checkRunning();
    return 'broad';
  }
}
