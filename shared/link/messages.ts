// What a broker and the core say to each other. No message names a task: the link itself does.

import type { ErrorCode } from '../errors.ts';
import type { RefusalCounts } from '../events.ts';
import type { Secrets } from '../scrub/scrubber.ts';
import type { UpstreamRoute } from '../upstream.ts';
import type { ModelOutcomes, ModelRequest } from './model.ts';
import type { HangUp, HostAnswer, InsideRequest, NetRequest, TrafficReport } from './net.ts';

/** A broker inherits its end of the link, a socket pair, so the link has no path and needs no credential. */
export const LINK_FD = 3;

/** The events that a worker writes directly. The core takes no other type from a broker. */
export const WORKER_EVENTS = ['task.step', 'cost', 'tool.call', 'tool.result'] as const;
export type WorkerEvent = (typeof WORKER_EVENTS)[number];

/** How a request's body was scrubbed. */
export interface Scrubbed {
  /** The version of the secrets that the broker had. If it is behind, the body must be scrubbed again. */
  version: number;
  masks: number;
}

/** For a request that may be a retry, and so need no body. */
interface MayWithhold {
  /** The size of the body, if that was left out. The outcome is then `needsBody` unless the core can do without. */
  withheldBytes?: number;
}

export type Request =
  /**
   * Body: the events' own fields, one event a line. `keys` are those of the events that have one. If their types differ,
   * `types` has each one's, and each has a key.
   */
  | ({ op: 'append'; type: WorkerEvent; types?: WorkerEvent[]; keys: readonly string[] } & Scrubbed & MayWithhold)
  /**
   * Body: the input as it is logged, which takes `loggedBytes`, and then, if that hides credentials, the input that the
   * tool gets. `digest` stands for tool and input, so that a retry is recognised without parsing it.
   */
  | ({ op: 'call'; key: string; tool: string; digest: string; loggedBytes: number } & Scrubbed & MayWithhold)
  /** Body: the members that hold the question's words: `question`, `payee` and `purpose`. */
  | ({ op: 'ask'; key: string; costCents: number } & Scrubbed)
  | { op: 'steps'; afterLine: number }
  /** The task tried to send its decoy key there. */
  | { op: 'tripped'; where: string }
  /** An export of traces had this many spans that were not logged. */
  | { op: 'droppedSpans'; count: number }
  | NetRequest
  | ModelRequest
  | { op: 'task' | 'tools' | 'quota' };

/** The body of the reply is the JSON that was asked for. */
type Json = { is: 'json' };

/** Nothing was done. The request must be sent again with its body. */
type NeedsBody = { is: 'needsBody' };

/** What each kind of request can come to. */
export interface Outcomes extends ModelOutcomes {
  append: /** The fields were written as sent. `seq` is the first line's, and the body is each line's `prev`. */
    | { is: 'logged'; seq: number; at: string }
    /** The core added to the fields. The body is the line as it was written. */
    | { is: 'rewritten' }
    /** A secret was added while it was on its way, so nothing was written. The broker has been sent that secret. */
    | { is: 'stale' }
    /** The one event's key was known, so nothing was written. The body is the line that stands. */
    | { is: 'replayed' }
    | NeedsBody;
  call: /** The body is the `tool.result` line. */
    | { is: 'result' }
    /** A person has yet to answer. */
    | { is: 'pending' }
    /** The key was first used with this digest. The body is the line that holds that call's input. */
    | { is: 'otherDigest'; digest: string }
    | NeedsBody;
  ask: Json;
  /** The body is an array of lines. `afterLine` is where the next page starts, if there is one. */
  steps: { is: 'page'; afterLine?: number };
  allowed: { is: 'noted' };
  blocked: { is: 'noted' };
  askHost: { is: HostAnswer };
  tripped: { is: 'noted' };
  droppedSpans: { is: 'noted' };
  task: Json;
  tools: Json;
  quota: Json;
}

/** The core's answer to one kind of request. */
export interface Answer<Op extends Request['op'] = Request['op']> {
  outcome: Outcomes[Op];
  body: Buffer;
}

export interface Reply {
  op: 'reply';
  id: number;
  usedBytes: number;
  outcome: Outcomes[Request['op']] | { is: 'refused'; code: ErrorCode; error: string };
}

export interface Assignment {
  op: 'assign';
  task: string;
  socket: string;
  /** Who owns the socket, and who the broker becomes. Absent without isolation. */
  socketUid?: number;
  brokerUid?: number;
  stepBytes: number;
  usedBytes: number;
  tools: string[];
  hosts: string[];
  askHosts: boolean;
  /** For a launcher's task: the only hosts that may lead to this machine or a private network. */
  privateHosts?: string[];
  /** Those of the core, for going out through the machine's own proxy. */
  proxyVariables: Record<string, string | undefined>;
  decoyKey?: string;
  boxPort: number;
  /** If the task sends traces: their path on its proxy, and whether its agents' answers are logged. */
  otel?: { path: string; content: boolean };
}

/** What may change while a task runs. */
export interface Conditions {
  op: 'conditions';
  totalBytes: number;
  paused: boolean;
  upstreams: UpstreamRoute[];
}

export type ToBroker =
  | { op: 'secrets'; version: number; secrets: Secrets }
  | Assignment
  | Conditions
  /** Its body is part of the body of the reply to this request, which follows. */
  | { op: 'part'; id: number }
  | Reply
  | HangUp
  /** The `pong` shows that all that was sent before is in force. */
  | { op: 'ping' };

export type FromBroker =
  | (Request & { id: number })
  | { op: 'listening' }
  | { op: 'failed'; error: string }
  | { op: 'refused'; counts: RefusalCounts }
  | TrafficReport
  | InsideRequest
  | { op: 'pong' };
