// The core's hold on a task's network: the sockets that its broker serves, and the way to the task's own servers.
import { once } from 'node:events';
import { close, closeSync } from 'node:fs';
import { isIP, Socket } from 'node:net';
import { isThisMachine } from '../../../shared/addresses.ts';
import { DirectPlan } from '../../../shared/direct.ts';
import { parsePublish } from '../../../shared/spec.ts';
import { using } from '../../system/files.ts';
import { withinNamespace } from '../namespaces.ts';
import { report } from '../report.ts';
import type { Launch } from '../types.ts';
import { familyOf, namespaceOf, openSocket, portOf } from './sockets.ts';
import type { NetworkSpec, OpenedNetwork, TaskNetwork } from './types.ts';

/** On loopback, only a server whose queue is full takes any time to answer. */
const CONNECT_TIMEOUT_MS = 10_000;

/** The core reads nothing from it: all that the server sends is left for the broker. */
async function connected(fd: number, host: string, port: number): Promise<Socket> {
  const socket = new Socket({ fd, readable: false }).pause();
  try {
    await once(socket.connect({ host, port }), 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** A thread is sent only this much of a spec, whose prompt may be large. */
export const networkSpecOf = ({ hosts, askHosts, publish }: NetworkSpec): NetworkSpec => ({ hosts, askHosts, publish });

/** Takes over the sockets. */
export function networkOf({ fd, listeners, steering, trouble }: OpenedNetwork, { id, spec, uid }: Launch): TaskNetwork {
  if (trouble) report(`Task ${id} reaches its hosts only by way of its proxy variables`)(new Error(trouble));
  const plan = new DirectPlan(spec);
  const isConfined = uid !== undefined;
  const boxPorts = listeners
    .filter(({ role }) => role.is === 'proxy' || role.is === 'direct')
    .map(({ fd }) => portOf(fd));
  let isOpen = true;

  function isOwn(address: string, port: number): boolean {
    if (!isIP(address) || !isThisMachine(address) || boxPorts.includes(port)) return false;
    // Without isolation every port is the machine's too.
    if (!isConfined) return spec.publish.some((text) => parsePublish(text).inside === port);
    return !plan.machineEntry(address, port);
  }

  function socketInside(address: string): number {
    const open = () => openSocket(familyOf(address));
    return isConfined ? using(namespaceOf(fd), (namespace) => withinNamespace(namespace, 'net', open)) : open();
  }

  return {
    listeners,
    async connectInside(address, port) {
      if (!isOpen || !isOwn(address, port)) return undefined;
      try {
        return await connected(socketInside(address), address, port);
      } catch {
        // Whatever the cause, there is no server to be had at that address.
        return undefined;
      }
    },
    close() {
      if (!isOpen) return;
      isOpen = false;
      for (const listener of listeners) closeSync(listener.fd);
      // The kernel takes a while to close this one, so that is done off the event loop.
      if (steering !== undefined) close(steering);
    },
  };
}
