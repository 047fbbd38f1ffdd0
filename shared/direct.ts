// Which addresses, inside a confined task, lead to its broker. That is how a program that knows no proxy reaches a host.
import { isIP } from 'node:net';
import { isThisMachine, judgeAddress } from './addresses.ts';
import { type HostRule, namesHost, parseHosts, type Target } from './hosts.ts';

/** A listed name gets a made-up address from this range, which is set aside for tests and so used by no real host. */
export const MADE_UP = { address: '198.18.0.0', bits: 15 };
/** Where the task's name server listens. The C library asks there if it is told of no other. */
export const RESOLVER: Target = { name: '127.0.0.1', port: 53 };

export const isMadeUp = (address: string): boolean => /^198\.1[89]\./.test(address);

/** The addresses that a name for this machine stands for. */
export const loopbackAddresses = (name: string): string[] => (isIP(name) ? [name] : ['127.0.0.1', '::1']);

/** A loopback address and port that is the machine's and not the task's own, and the entry that makes it so. */
export interface MachinePort {
  address: string;
  entry: Target;
}

export class DirectPlan {
  /** False for a task that may reach no host, which then needs none of this. */
  readonly isNeeded: boolean;
  /** The listed addresses other than loopback. */
  readonly addresses: string[];
  readonly machinePorts: MachinePort[];
  readonly askHosts: boolean;
  readonly rules: HostRule[];

  constructor({ hosts, askHosts }: { hosts: string[]; askHosts: boolean }) {
    const isReachable = (name: string) => judgeAddress(name, 1, true, { addresses: [], boxPort: 0 }) === 'allowed';
    this.rules = parseHosts(hosts);
    this.askHosts = askHosts;
    this.isNeeded = askHosts || hosts.length > 0;
    const names = new Set(this.rules.map(({ name }) => name));
    this.addresses = [...names].filter((name) => isReachable(name) && !isThisMachine(name));
    this.machinePorts = this.rules.flatMap(({ name, port }) =>
      port !== undefined && isThisMachine(name)
        ? loopbackAddresses(name).map((address) => ({ address, entry: { name, port } }))
        : [],
    );
  }

  /**
   * The entry of `hosts`, if any, that makes this loopback address and port lead to the machine and not to the task.
   */
  machineEntry(address: string, port: number): Target | undefined {
    return this.machinePorts.find((listed) => listed.address === address && listed.entry.port === port)?.entry;
  }

  /** Whether the name gets a made-up address. A person is not asked about a name with no dot, such as the task's own. */
  answers(name: string): boolean {
    if (isIP(name) || isThisMachine(name)) return false;
    return (this.askHosts && name.includes('.')) || this.lists(name);
  }

  lists(name: string): boolean {
    return this.rules.some((rule) => namesHost(rule, name));
  }
}
