import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Refusal } from '../shared/errors.ts';
import { answer, refuse } from '../shared/http/answer.ts';
import { parseBody, readBody } from '../shared/http/body.ts';
import {
  BROKER_BACKLOG_BYTES,
  BROKER_BODY_BYTES,
  BROKER_CONNECTIONS,
  BROKER_REQUESTS,
  KIB,
  LARGE_BODY_BYTES,
  LINK_WINDOW_BYTES,
  REQUEST_TIMEOUT_MS,
  STEP_BYTES,
} from '../shared/limits.ts';
import type { Assignment } from '../shared/link/messages.ts';
import { Semaphore } from '../shared/semaphore.ts';
import { validate } from '../shared/validate.ts';
import { CHECK_EVERY_MS, Connections } from './connections.ts';
import type { CoreLink } from './core-link.ts';
import type { Decoy } from './decoy.ts';
import { ROUTES } from './routes/index.ts';
import type { Route, Session } from './session.ts';
import { StepQueue } from './step-queue.ts';

/** A body this small is handled at once unless others are waiting, since queueing it would cost more than the work. */
const SMALL_BODY_BYTES = 2 * KIB;

function routeOf({ method, url = '' }: IncomingMessage): Route {
  const path = url.includes('?') ? url.slice(0, url.indexOf('?')) : url;
  for (const route of ROUTES) if (route.path === path && route.method === method) return route;
  const known = ROUTES.map((route) => `${route.method} ${route.path}`).join(', ');
  throw new Refusal('not_found', `There is no such route. A broker has: ${known}.`);
}

/** The HTTP server that one worker talks to. All that it holds for the worker is bounded. */
export class WorkerServer implements Session {
  readonly task: Assignment;
  readonly core: CoreLink;
  readonly decoy: Decoy | undefined;
  readonly http: Server;
  readonly steps: StepQueue = new StepQueue(this);
  readonly largeBodies = new Semaphore(BROKER_BODY_BYTES);
  private readonly connections = new Connections();
  private readonly window = new Semaphore(LINK_WINDOW_BYTES);
  private openRequests = 0;

  constructor(assignment: Assignment, core: CoreLink, decoy?: Decoy) {
    this.task = assignment;
    this.decoy = decoy;
    this.core = core;
    const options = {
      headersTimeout: REQUEST_TIMEOUT_MS,
      connectionsCheckingInterval: CHECK_EVERY_MS,
      // `Connections` does these two jobs. Node would cut a stream short, and set a timer for every request.
      requestTimeout: 0,
      keepAliveTimeout: 0,
      requireHostHeader: false,
    };
    this.http = createServer(options, (request, response) => this.serve(request, response));
    // Node would invite every body. `readBody` invites only one that it will take.
    this.http.on('checkContinue', (request, response) => this.serve(request, response));
    this.http.maxConnections = BROKER_CONNECTIONS;
    // A script that pipes a request into the socket closes its half at once, and still wants the answer.
    Object.assign(this.http, { httpAllowHalfOpen: true });
    this.http.on('connection', (socket: Socket) => this.connections.add(socket));
  }

  get hasOneConnection(): boolean {
    return this.connections.count === 1;
  }

  get unreadBytes(): number {
    return this.connections.unreadBytes;
  }

  checkBacklog(): void {
    if (this.unreadBytes <= BROKER_BACKLOG_BYTES) return;
    throw new Refusal('unavailable', 'Earlier answers are still unread; retry.');
  }

  inTurn<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    if (bytes <= SMALL_BODY_BYTES && !this.window.hasWaiters) return work();
    // Working ahead of the core would gain the task little, and take the processors from its neighbours.
    return this.window.run(work, Math.min(bytes, LINK_WINDOW_BYTES));
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { core } = this;
    const use = this.connections.begin(response);
    response.sendDate = false;
    try {
      if (++this.openRequests > BROKER_REQUESTS) {
        throw new Refusal('unavailable', `The task has ${BROKER_REQUESTS} requests open; retry when some have ended.`);
      }
      const route = routeOf(request);
      if (route.lines) use.timed = undefined;
      const json = await this.run(route, request, response);
      if (json !== undefined) answer(response, json, ['box-quota-remaining', core.remainingBytes]);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      core.refusals.add(error.code);
      refuse(response, error, core.scrubber, ['box-quota-remaining', core.remainingBytes]);
    } finally {
      this.openRequests--;
      use.requests--;
    }
  }

  private run(route: Route, request: IncomingMessage, response: ServerResponse): Promise<string | undefined> {
    const { schema } = route;
    if (!schema) return route.handle(this, undefined, response);
    const limit = route.large ? LARGE_BODY_BYTES : this.task.stepBytes;
    const handle = (body: Buffer) => {
      const work = () => route.handle(this, validate(schema, parseBody(body)), response);
      return route.waits ? work() : this.inTurn(body.length, work);
    };
    const bytes = Number(request.headers['content-length'] ?? limit);
    if (bytes <= STEP_BYTES || bytes > limit) return readBody(response, limit).then(handle);
    // A large body waits in its socket until there is room for it. A chunked one counts as the largest until it ends.
    return this.largeBodies.run(async (keepOnly) => {
      const body = await readBody(response, limit);
      keepOnly(body.length <= STEP_BYTES ? 0 : body.length);
      return handle(body);
    }, bytes);
  }
}
