import type { ServerResponse } from 'node:http';
import type * as z from 'zod/mini';
import type { Assignment } from '../shared/link/messages.ts';
import type { CoreLink } from './core-link.ts';
import type { Decoy } from './decoy.ts';

/** What every route works with: the task that this broker serves, and the way to the core. */
export interface Session {
  task: Assignment;
  core: CoreLink;
  decoy: Decoy | undefined;
  /** Throws a 503 if the worker has left too much unread. For stored answers, which it can ask for again. */
  checkBacklog(): void;
}

/** One route of the broker API. The schema both validates its body and describes it in OpenAPI. */
export interface Route<Body = unknown> {
  method: 'GET' | 'POST';
  path: string;
  summary: string;
  schema?: z.ZodMiniType<Body>;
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
