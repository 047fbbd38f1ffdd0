import type { Task } from '../events.ts';
import type { SpecInput } from '../spec.ts';

/** An HTTP upgrade, after which the socket carries link frames. */
export const ATTACH = { path: '/api/run', protocol: 'boxlog' };

export type FromCaller = { op: 'start'; spec: SpecInput } | { op: 'stdin' | 'stdin-end' };

export type ToCaller =
  | { op: 'started'; task: Task }
  | { op: 'refused'; error: string }
  | { op: 'stdout' | 'stderr' | 'stdin-taken' }
  | { op: 'ended'; task: Task; exitCode: number | undefined };
