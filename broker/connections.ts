import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { IDLE_TIMEOUT_MS, REQUEST_TIMEOUT_MS } from '../shared/limits.ts';

/** How often the time limits are checked. A timer for each request would cost far more. */
export const CHECK_EVERY_MS = REQUEST_TIMEOUT_MS / 6;

/** What is going on over one connection. */
export interface Use {
  requests: number;
  /** The answer to its latest request, if that has a body which must arrive in time. */
  timed: ServerResponse | undefined;
  /** For how long that body has been awaited. */
  waitedMs: number;
  movedBytes: number;
  idleMs: number;
}

/** The worker's connections. It closes those that are idle, and those whose request's body does not arrive. */
export class Connections {
  private readonly uses = new Map<Socket, Use>();

  constructor() {
    setInterval(() => this.check(), CHECK_EVERY_MS).unref();
  }

  get count(): number {
    return this.uses.size;
  }

  /** The bytes of answers that the worker has yet to take. */
  get unreadBytes(): number {
    let bytes = 0;
    for (const socket of this.uses.keys()) bytes += socket.writableLength;
    return bytes;
  }

  add(socket: Socket): void {
    this.uses.set(socket, { requests: 0, timed: undefined, waitedMs: 0, movedBytes: -1, idleMs: 0 });
    socket.on('close', () => this.uses.delete(socket));
  }

  /** Counts a request as open until the caller takes it off `requests`. */
  begin(response: ServerResponse): Use {
    const use = this.uses.get(response.req.socket) as Use;
    use.requests++;
    use.timed = response;
    use.waitedMs = 0;
    return use;
  }

  private check(): void {
    for (const [socket, use] of this.uses) {
      const movedBytes = socket.bytesRead + socket.bytesWritten - socket.writableLength;
      use.idleMs = use.requests === 0 && movedBytes === use.movedBytes ? use.idleMs + CHECK_EVERY_MS : 0;
      use.movedBytes = movedBytes;
      if (use.timed?.req.complete) use.timed = undefined;
      use.waitedMs += CHECK_EVERY_MS;
      const isLate = use.timed !== undefined && use.waitedMs > REQUEST_TIMEOUT_MS;
      if (isLate && use.timed?.headersSent === false) use.timed.writeHead(408, { connection: 'close' }).end();
      if (isLate || use.idleMs >= IDLE_TIMEOUT_MS) socket.destroy();
    }
  }
}
