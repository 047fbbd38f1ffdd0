// Opens the sockets of a task's network, on a thread.
import { closeSync, readFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { DirectPlan, MADE_UP, RESOLVER } from '../../../shared/direct.ts';
import { codeOf, messageOf, Refusal } from '../../../shared/errors.ts';
import type { ListenerRole } from '../../../shared/link/net.ts';
import { parsePublish } from '../../../shared/spec.ts';
import { ifPresent } from '../../system/files.ts';
import { within } from '../namespaces.ts';
import { addToLoopback, routeToLoopback } from './routes.ts';
import { bringUpLoopback, listenOn, portOf } from './sockets.ts';
import { steerTo } from './steering.ts';
import type { Listener, NetworkSpec, OpenedNetwork } from './types.ts';

const LOOPBACK = '127.0.0.1';
/**
 * When a program asks for one family of addresses, as `wget -4` does, the C library resolves no name unless the machine
 * has an address of that family besides the usual loopback. So the task gets these too.
 */
const SECOND_ADDRESSES = ['127.0.0.2', '::2'];

type Keep = (fd: number, role: ListenerRole) => number;

function publish(text: string, plan: DirectPlan, isConfined: boolean, keep: Keep): void {
  const { port, inside } = parsePublish(text);
  const refusal = (why: string) => new Refusal('conflict', `Port ${port} could not be published: ${why}`);
  // Without isolation the task's server is there already.
  if (!isConfined && port === inside) return;
  if (plan.machineEntry(LOOPBACK, inside) ?? plan.machineEntry('::1', inside)) {
    throw refusal(`the task's hosts make its port ${inside} the machine's, so no server of its own is reached there.`);
  }
  try {
    keep(listenOn(LOOPBACK, port), { is: 'published', port, inside });
  } catch (error) {
    if (codeOf(error) !== 'EADDRINUSE') throw refusal(`${messageOf(error)}.`);
    throw refusal(`it is in use on this machine. Choose another with --publish PORT:${inside}`);
  }
}

/** Takes a free port of 127.0.0.1 that the task's hosts do not give to the machine. */
function listenForProxy(plan: DirectPlan): number {
  const fd = listenOn(LOOPBACK, 0);
  if (!plan.machineEntry(LOOPBACK, portOf(fd))) return fd;
  try {
    return listenForProxy(plan);
  } finally {
    closeSync(fd);
  }
}

/** Where the kernel or a container refuses any of this, the task still has its proxy. */
function openDirect(plan: DirectPlan, keep: Keep): Pick<OpenedNetwork, 'steering' | 'steered' | 'trouble'> {
  const hasIpv6 = Boolean(ifPresent(() => readFileSync('/proc/thread-self/net/if_inet6', 'utf8')));
  const isUsable = (address: string) => hasIpv6 || isIPv4(address);
  const listener = keep(listenOn(hasIpv6 ? '::' : '0.0.0.0', 0), { is: 'direct' });
  let steering: number | undefined;
  try {
    steering = steerTo(listener, plan.machinePorts);
    const addresses = plan.addresses.filter(isUsable);
    addToLoopback(SECOND_ADDRESSES.filter(isUsable));
    routeToLoopback([
      plan.askHosts ? { address: '0.0.0.0', bits: 0 } : MADE_UP,
      ...addresses.map((address) => ({ address })),
    ]);
    keep(listenOn(RESOLVER.name, RESOLVER.port, 'udp'), { is: 'resolver' });
    return { steering, steered: { addresses: new Set(addresses), anyIpv4: plan.askHosts } };
  } catch (error) {
    if (steering !== undefined) closeSync(steering);
    return { trouble: messageOf(error) };
  }
}

/** `holder` is a process in a confined task's new namespaces. If this throws, nothing is left open. */
export function openNetwork(spec: NetworkSpec, holder?: number): OpenedNetwork {
  const plan = new DirectPlan(spec);
  const listeners: Listener[] = [];
  const keep: Keep = (fd, role) => {
    listeners.push({ fd, role });
    return fd;
  };
  const openProxy = () => {
    const fd = keep(listenForProxy(plan), { is: 'proxy' });
    return { fd, port: portOf(fd), listeners };
  };
  try {
    for (const text of new Set(spec.publish)) publish(text, plan, holder !== undefined, keep);
    if (holder === undefined) return openProxy();
    return within(holder, 'net', () => {
      bringUpLoopback();
      return { ...openProxy(), ...(plan.isNeeded && openDirect(plan, keep)) };
    });
  } catch (error) {
    for (const { fd } of listeners) closeSync(fd);
    throw error;
  }
}
