import type { ServerResponse } from 'node:http';
import type * as z from 'zod/mini';
import type { Assignment } from '../shared/link/messages.ts';
import type { Semaphore } from '../shared/semaphore.ts';
import type { CoreLink } from './core-link.ts';
import type { Decoy } from './decoy.ts';
import type { StepQueue } from './step-queue.ts';

/** What every route works with: the task that this broker serves, and the way to the core. */
export interface Session {
  task: Assignment;
  core: CoreLink;
  decoy: Decoy | undefined;
  steps: StepQueue;
  /** Shares out the room for bodies that are larger than a usual step, in bytes. */
  largeBodies: Semaphore;
  readonly hasOneConnection: boolean;
  /** The bytes of answers that the worker has yet to take. */
  readonly unreadBytes: number;
  /** Runs `work`, which parses and logs this many bytes, once little enough of the task's is on its way to the disk. */
  inTurn<T>(bytes: number, work: () => Promise<T>): Promise<T>;
  /**
   * Throws a 503 if the worker has left too much unread. Call it only before an answer that is read from the log, since
   * the worker can safely ask for that again.
   */
  checkBacklog(): void;
}

/** One route of the broker API. The schema both validates its body and describes it in OpenAPI. */
export interface Route<Body = unknown> {
  method: 'GET' | 'POST';
  path: string;
  summary: string;
  schema?: z.ZodMiniType<Body>;
  /** In place of `schema`, for a body that need never end: the schema of each line. `handle` reads the body itself. */
  lines?: z.ZodMiniType;
  /** Whether the body is held to the limit for large bodies, and not to the task's step limit. */
  large?: boolean;
  /** Whether the answer may wait for a person or a tool, and not just for the disk. */
  waits?: boolean;
  /** Resolves to the JSON of the answer, or to undefined after writing the answer itself. */
  handle(session: Session, body: Body, response: ServerResponse): Promise<string | undefined>;
}

export function route<Body>(definition: Route<Body>): Route {
  return definition;
}
