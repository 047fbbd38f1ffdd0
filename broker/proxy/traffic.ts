import type { Socket } from 'node:net';
import type { Traffic } from '../../shared/events/observed.ts';
import { REPORT_HOSTS, type TrafficReport } from '../../shared/link/net.ts';

/** The counts of open connections go to the core this often, so a broker that dies takes no more than this with it. */
const REPORT_MS = 100;

/** How much of one connection has been counted. */
type Counted = Omit<Traffic, 'connections'>;

/**
 * Counts what a task's connections carry. The sockets count their own bytes, so nothing is added to the path that the
 * data takes.
 */
export class TrafficCounter {
  private readonly open = new Map<Socket, Counted>();
  private readonly unreported = new Map<string, Traffic>();
  private timer: NodeJS.Timeout | undefined;
  private hasHungUp = false;
  private readonly send: (report: TrafficReport) => void;

  constructor(send: (report: TrafficReport) => void) {
    this.send = send;
  }

  /** Counts a new connection to `host`, and all that it carries until it closes. */
  track(host: string, socket: Socket): void {
    if (this.hasHungUp) return void socket.destroy();
    const counted = { host, sentBytes: 0, receivedBytes: 0 };
    this.open.set(socket, counted);
    this.trafficTo(host).connections++;
    this.timer ??= setInterval(() => this.reportAll(), REPORT_MS).unref();
    socket.once('close', () => {
      if (!this.open.delete(socket)) return;
      this.count(socket, counted);
      this.report();
    });
  }

  /** Closes every connection, so that no byte passes after the last report, and sends that. */
  hangUp(): void {
    this.hasHungUp = true;
    this.reportAll();
    for (const socket of this.open.keys()) socket.destroy();
    this.open.clear();
    this.send({ op: 'traffic', hosts: [], last: true });
  }

  private trafficTo(host: string): Traffic {
    const traffic = this.unreported.get(host) ?? { host, connections: 0, sentBytes: 0, receivedBytes: 0 };
    this.unreported.set(host, traffic);
    return traffic;
  }

  private count({ bytesWritten, bytesRead }: Socket, counted: Counted): void {
    // A write that failed is taken off the socket's count again.
    const sentBytes = Math.max(bytesWritten, counted.sentBytes);
    if (sentBytes === counted.sentBytes && bytesRead === counted.receivedBytes) return;
    const traffic = this.trafficTo(counted.host);
    traffic.sentBytes += sentBytes - counted.sentBytes;
    traffic.receivedBytes += bytesRead - counted.receivedBytes;
    counted.sentBytes = sentBytes;
    counted.receivedBytes = bytesRead;
  }

  private reportAll(): void {
    for (const [socket, counted] of this.open) this.count(socket, counted);
    this.report();
    if (this.open.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private report(): void {
    const hosts = [...this.unreported.values()];
    this.unreported.clear();
    while (hosts.length > 0) this.send({ op: 'traffic', hosts: hosts.splice(0, REPORT_HOSTS) });
  }
}
