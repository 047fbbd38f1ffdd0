// Hands the sockets of a task's network to its broker, on Node's own channel.
import type { ChildProcess, SendHandle } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { createServer, type Socket } from 'node:net';
import { INSIDE_CONNECTIONS, type InsideRequest, type SocketRole } from '../../shared/link/net.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Listener, TaskNetwork } from '../sandbox/network/types.ts';
import { duplicate } from '../system/libc.ts';
import { BrokenBroker } from './broken.ts';

/**
 * Node cannot send a bare descriptor, so this wraps a copy of it in a server or socket. The caller closes that as soon
 * as it is sent, before it can take any of the task's traffic.
 */
function carrierOf({ fd, role }: Listener) {
  const options = { fd: duplicate(fd), exclusive: true };
  return role.is === 'resolver' ? createSocket('udp4').bind(options) : createServer().listen(options);
}

export class SocketSender {
  /**
   * Sockets are sent one at a time. Node holds one back until the broker has taken the one before, and a carrier that
   * waited like that would start to accept the task's connections in the core.
   */
  private readonly turns = new Semaphore(1);
  private readonly child: ChildProcess;
  private taken: (() => void) | undefined;
  private network: TaskNetwork | undefined;
  private connecting = 0;

  constructor(child: ChildProcess) {
    this.child = child;
    for (const event of ['message', 'disconnect']) child.on(event, () => this.taken?.());
  }

  /** Has the broker serve these sockets or, with none, give up the task's published ports. */
  serve(network: TaskNetwork | undefined): void {
    const hadNetwork = this.network !== undefined;
    this.network = network;
    if (!network && hadNetwork) this.inTurn(() => this.send({ is: 'over' }));
    for (const listener of network?.listeners ?? []) {
      this.inTurn(async () => {
        // The network was replaced or ended while this job waited, so its descriptors have been closed.
        if (this.network !== network) return;
        const carrier = carrierOf(listener);
        await this.send(listener.role, carrier, () => carrier.close());
      });
    }
  }

  /** Answers with a connection to the task's own server, or with none. Throws if the broker asks for too many at once. */
  connectInside({ ticket, address, port }: InsideRequest): void {
    if (++this.connecting > INSIDE_CONNECTIONS) throw new BrokenBroker('it asked for too many connections');
    const answer = (socket?: Socket) =>
      this.inTurn(async () => {
        this.connecting--;
        await this.send({ is: 'inside', ticket }, socket);
        socket?.destroy();
      });
    if (this.network) void this.network.connectInside(address, port).then(answer);
    else answer();
  }

  /** A broker that could not be sent a socket is replaced, and the next one is sent them all. */
  private inTurn(job: () => Promise<void>): void {
    this.turns.run(job).catch(() => this.child.kill('SIGKILL'));
  }

  /** Resolves once the broker has taken it, or has gone. */
  private send(role: SocketRole, handle?: SendHandle, sent = () => {}): Promise<void> {
    return new Promise((resolve) => {
      this.taken = resolve;
      this.child.send(role, handle, (error) => {
        sent();
        if (error) resolve();
      });
    });
  }
}
