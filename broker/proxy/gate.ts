import type { Socket } from 'node:net';
import { isPublicName } from '../../shared/addresses.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type HostRule, type Listing, listingOf, parseHosts } from '../../shared/hosts.ts';
import { Blocked, type Destination, dial } from './dial.ts';
import type { ProxyPolicy } from './policy.ts';
import { unreachable } from './refusals.ts';

/** Decides on every connection of a task to a host, whether it came by way of the proxy or directly. */
export class Gate {
  private readonly policy: ProxyPolicy;
  private readonly rules: HostRule[];

  constructor(policy: ProxyPolicy) {
    this.policy = policy;
    this.rules = parseHosts(policy.hosts);
  }

  checkRunning(): void {
    if (this.policy.paused()) throw new Refusal('unavailable', 'The box is paused. Try again once it has resumed.');
  }

  /** Lets `use` have a connection to one of the task's hosts. Rejects with a refusal, after recording a block. */
  async reach(to: Destination, signal: AbortSignal, use: (socket: Socket) => Promise<void>): Promise<void> {
    const host = formatTarget(to);
    const mayBePrivate = this.policy.privateHosts?.includes(host) ?? true;
    try {
      const listing = await this.listingOf(to);
      await use(await dial(to, listing === 'exact' && !mayBePrivate ? 'broad' : listing, this.policy, signal));
    } catch (error) {
      if (!(error instanceof Blocked)) throw unreachable(host, error);
      // The answer is the same if the event is not on disk. The core keeps it until the log has room.
      await this.policy.blocked(host).catch(() => {});
      throw error.obstacle === 'needs-exact-entry' && !mayBePrivate ? new Blocked(to, 'against-policy') : error;
    }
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
