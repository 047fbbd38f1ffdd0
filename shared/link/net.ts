// What a broker and the core say to each other about the task's network.
import type { Traffic } from '../events/observed.ts';

export type NetRequest =
  /** The core answers once the event is on disk, or if none is needed. */
  | { op: 'allowed'; host: string }
  | { op: 'blocked'; host: string }
  /** The core asks a person, unless it has before. */
  | { op: 'askHost'; host: string };

export type HostAnswer = 'approved' | 'denied' | 'pending';

/** What has passed since the broker's previous report. The `last` one answers `HangUp`. */
export interface TrafficReport {
  op: 'traffic';
  hosts: Traffic[];
  last?: true;
}

/** The worker is gone: the broker closes its connections, and reports what they carried. */
export interface HangUp {
  op: 'hangUp';
}

/** The most hosts in one report. */
export const REPORT_HOSTS = 256;

/** A broker is outside its task's namespace, so the core connects to the task's own servers for it. */
export interface InsideRequest {
  op: 'connectInside';
  ticket: number;
  address: string;
  port: number;
}

/** The most `InsideRequest`s that one broker has waiting for an answer. */
export const INSIDE_CONNECTIONS = 256;

export type ListenerRole = { is: 'proxy' | 'direct' | 'resolver' } | { is: 'published'; port: number; inside: number };

/**
 * Says what a socket is for, when the core sends it to a broker on Node's IPC channel. The broker answers each of these
 * once it has taken the socket.
 */
export type SocketRole =
  | ListenerRole
  /** It comes with no socket if nothing listens there. */
  | { is: 'inside'; ticket: number }
  /** The worker is gone. */
  | { is: 'over' };
