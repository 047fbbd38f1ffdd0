// What the core's main thread, the watcher and a starter say to each other.

import type { MessagePort } from 'node:worker_threads';
import { KIB } from '../../../shared/limits.ts';
import type { SpawnOptions } from '../../system/spawn.ts';
import type { FilterOptions } from '../seccomp.ts';
import type { Steered } from './direct.ts';
import type { SeenProgram } from './types.ts';

/** The watcher leaves a task's calls waiting while the main thread has this much of its news still to acknowledge. */
export const WINDOW_BYTES = 256 * KIB;

export interface WatchedTask {
  /** Unlike a descriptor's number, this is never used twice. */
  id: number;
  listener: number;
  uid: number;
  /** A path to its root folder, which none of its processes can change. */
  root: string;
  /** How many words its command has. */
  commandWords: number;
  /** Whether the box's own programs are still leading up to that command. */
  isStarting: boolean;
  /** The variables that load code, as the task was given them. */
  codeVariables: string[];
  /** Programs that were found in the machine's read-only folders, and need no second look. */
  found: Set<string>;
  /** One number that both threads share: the bytes that count against `WINDOW_BYTES`. */
  owed: Int32Array;
  /** Absent if no direct connection of the task goes to its broker. */
  steered?: Steered;
}

export interface WatcherSetup {
  port: MessagePort;
  memory: SharedArrayBuffer;
  /** An eventfd, written after each order, since the watcher does not run an event loop. */
  bell: number;
}

export type Order = { op: 'watch'; task: WatchedTask } | { op: 'resume' | 'close'; id: number } | { op: 'exit' };

export type Sight = { program: SeenProgram } | { blocked: string } | { failure: string };

export type News = [id: number, bytes: number, sight: Sight];

export interface StartOrder {
  argv: string[];
  options: SpawnOptions;
  /** The process into whose PID namespace the worker is born. */
  holder: number;
  filter: FilterOptions;
}

export type StartNews = { listener: number } | { pid: number } | { message: string; code?: string };
