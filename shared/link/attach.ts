import type { Task } from '../events.ts';
import { MIB } from '../limits.ts';
import type { SpecInput } from '../spec.ts';

/** An HTTP upgrade, after which the socket carries link frames. This path starts a task. */
export const ATTACH = { path: '/api/run', protocol: 'boxlog' };

/** The same upgrade on this path joins a live task. */
export const joinPath = (id: string): string => `/api/tasks/${encodeURIComponent(id)}/attach`;
export const JOIN_PATH = /^\/api\/tasks\/(\w+)\/attach$/;

export const SEED_BYTES = 16 * MIB;

export interface TerminalSize {
  columns: number;
  rows: number;
}

/** The fields of a spec that a view of a folder depends on. */
export type Viewed = Pick<SpecInput, 'folder' | 'hide'>;

export type FromCaller =
  /** May come before `start`, so that the view is taken while the caller works out the rest of the spec. */
  | ({ op: 'view' } & Viewed)
  /** The body of `start`, if it has one, is a seed for the task's home. */
  | { op: 'start'; spec: SpecInput; size?: TerminalSize }
  | { op: 'join'; size?: TerminalSize }
  | { op: 'resize'; size: TerminalSize }
  /** After `detach` the task goes on without its caller. */
  | { op: 'stdin' | 'stdin-end' | 'detach' };

/** What there is to say of an ended task. The caller asks for only these. */
export interface Leavings {
  hasNotes: boolean;
  hasBlocked: boolean;
  mayHaveChanges: boolean;
}

export type ToCaller =
  /** One who starts the task also gets the warnings about its view. */
  | { op: 'started'; task: Task; isolated: boolean; warnings: string[] }
  | { op: 'refused'; error: string }
  | { op: 'notice'; text: string }
  | { op: 'stdout' | 'stderr' | 'stdin-taken' | 'detached' }
  | { op: 'ended'; task: Task; exitCode: number | undefined; leavings: Leavings };
