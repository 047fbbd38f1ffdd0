import { Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Header } from '../proxy/headers.ts';
import { SILENCE_TIMEOUT_MS } from '../proxy/limits.ts';
import type { Resource } from '../proxy/targets.ts';
import { KEEP_CONNECTION_MS } from './limits.ts';

export interface Onward {
  to: Resource;
  method: string;
  headers: Header[];
  /** Opens a new connection to the service. */
  dial(): Promise<Socket>;
}

function agentFor(dial: Onward['dial']): Agent {
  return Object.assign(new Agent({ keepAlive: true, timeout: KEEP_CONNECTION_MS }), {
    createConnection(_options: unknown, done: (error: unknown, socket?: Socket) => void): void {
      // A kept connection that the service has closed must not stay half open, where it would be used again.
      dial().then((socket) => done(null, Object.assign(socket, { allowHalfOpen: false })), done);
    },
  });
}

/** One task's connections to its model services, which are kept open between calls. */
export class Connections {
  private readonly agents = new Map<string, Agent>();

  /** Resolves once the reply's head has come. From when `leaving` is called, the service may have the request. */
  send(onward: Onward, body: Buffer, signal: AbortSignal, leaving: () => void): Promise<IncomingMessage> {
    const { to, method, headers } = onward;
    const origin = `${to.secure} ${to.host}`;
    const agent = this.agents.get(origin) ?? agentFor(onward.dial);
    this.agents.set(origin, agent);
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const request = httpRequest({
        agent,
        method,
        path: to.path,
        headers: headers.flat(),
        timeout: SILENCE_TIMEOUT_MS,
      });
      request.on('socket', leaving).on('response', resolve).on('error', reject);
      request.on('close', () => reject(new Error('closed with no reply')));
      // A request that still waits for its connection tells nothing of being destroyed until it has one.
      signal.addEventListener('abort', () => {
        request.destroy();
        reject(signal.reason);
      });
      request.end(body);
    });
  }
}
