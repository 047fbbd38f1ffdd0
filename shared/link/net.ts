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
