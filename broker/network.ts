// Serves the sockets of a task's network. The core sends them on Node's own channel, since the link can't carry one.
import type { Socket as Datagrams } from 'node:dgram';
import type { Server, Socket } from 'node:net';
import { DirectPlan } from '../shared/direct.ts';
import { DNS_LOOKUPS } from '../shared/events/observed.ts';
import type { SocketRole } from '../shared/link/net.ts';
import { createDirectServer, createPublishedServer } from './direct/connections.ts';
import { MadeUpNames } from './direct/names.ts';
import { serveNames } from './direct/resolver.ts';
import { Meter } from './meter/meter.ts';
import { serveTraces } from './otel/index.ts';
import { Gate } from './proxy/gate.ts';
import { createProxy } from './proxy/index.ts';
import type { Session } from './session.ts';

export function serveNetwork(session: Session): void {
  const { task: assignment, core, decoy } = session;
  const awaited = new Map<number, (socket: Socket | undefined) => void>();
  const published: Server[] = [];
  let lastTicket = 0;
  const gate = new Gate({
    hosts: assignment.hosts,
    privateHosts: assignment.privateHosts,
    proxyVariables: assignment.proxyVariables,
    ask: assignment.askHosts ? async (host) => (await core.ask({ op: 'askHost', host })).outcome.is : undefined,
    decoy,
    meter: new Meter(core),
    traces: assignment.otel && { path: assignment.otel.path, serve: (response) => serveTraces(session, response) },
    boxPort: assignment.boxPort,
    upstreams: () => core.conditions.upstreams,
    paused: () => core.conditions.paused,
    // A credential in a service's reply is the task's to see.
    scrubber: () => core.scrubber.vaultOnly,
    scrubHost: (host) => core.scrubber.scrubHost(host),
    allowed: async (host) => void (await core.ask({ op: 'allowed', host })),
    connected: (host, socket) => core.traffic.track(host, socket),
    blocked: async (host) => void (await core.ask({ op: 'blocked', host })),
    connectInside: (address, port) =>
      new Promise((resolve) => {
        awaited.set(++lastTicket, resolve);
        core.tell({ op: 'connectInside', ticket: lastTicket, address, port });
      }),
  });
  const plan = new DirectPlan(assignment);
  const names = new MadeUpNames(plan);
  let lookupNoted: Promise<void> | undefined;
  // A refusal needs no second try, since the core keeps the event and writes it once the log has room.
  const noteLookup = () => (lookupNoted ??= gate.policy.blocked(DNS_LOOKUPS).catch(() => {}));

  process.on('message', (role: SocketRole, handle) => {
    if (role.is === 'proxy') createProxy(gate).listen(handle);
    else if (role.is === 'direct') createDirectServer(gate, plan, names).listen(handle);
    else if (role.is === 'published')
      published.push(createPublishedServer(gate, role.port, role.inside).listen(handle));
    else if (role.is === 'over') for (const server of published.splice(0)) server.close();
    else if (role.is === 'resolver') serveNames(handle as Datagrams, plan, names, noteLookup);
    else if (role.is === 'inside') {
      awaited.get(role.ticket)?.((handle as Socket | undefined)?.on('error', () => {}));
      awaited.delete(role.ticket);
    }
    // If the core has gone, the end of the link says so.
    process.send?.('taken', () => {});
  });
}
