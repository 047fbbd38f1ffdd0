// Connections that speak no HTTP to the broker: a program's own to a host, and the machine's to a published port.
import type { Server } from 'node:net';
import type { DirectPlan } from '../../shared/direct.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget } from '../../shared/hosts.ts';
import { guardTunnel, splice } from '../proxy/forward.ts';
import type { Gate } from '../proxy/gate.ts';
import type { MadeUpNames } from './names.ts';
import { createRelay } from './relay.ts';

/** Takes what the kernel steers to the broker. The address at which a connection arrives tells which host was meant. */
export function createDirectServer(gate: Gate, plan: DirectPlan, names: MadeUpNames): Server {
  const { decoy } = gate.policy;
  return createRelay(async (client, signal) => {
    const { localAddress = '', localPort: port = 0 } = client;
    const address = localAddress.replace(/^::ffff:(?=.*\.)/, '');
    const name = plan.machineEntry(address, port)?.name ?? names.nameAt(address) ?? address;
    const host = formatTarget({ name, port });
    gate.checkRunning();
    await decoy?.check(host, host);
    await gate.reach({ name, port, secure: false }, signal, ({ socket }) =>
      guardTunnel(decoy, client, socket, host, () => splice(client, socket)),
    );
  });
}

/** Joins each client on the machine's `port` to the task's server on `inside`. */
export function createPublishedServer(gate: Gate, port: number, inside: number): Server {
  const { policy } = gate;
  const host = `published port ${port}`;
  return createRelay(async (client, signal) => {
    gate.checkRunning();
    const server = await gate.ownServer({ name: 'localhost', port: inside }, signal);
    if (!server) throw new Refusal('unavailable', 'Nothing listens in the task.');
    await policy.allowed(host);
    policy.connected(host, client);
    await guardTunnel(policy.decoy, server, client, host, () => splice(server, client));
  });
}
