import type { Program } from '../../../shared/events/observed.ts';

/** A program as the watcher read it. Nothing in it is scrubbed. */
export interface SeenProgram extends Required<Program> {
  /** How many words from the middle of a very long `argv` were not read. */
  unread: number;
}

/** An observer's hold on the watch over one task. */
export interface Watch {
  /** Hands the observer, before it returns, all that the task has been let do so far. */
  catchUp(): void;
  /** While held, each process of the task waits as soon as it starts a program or connects. */
  hold(held: boolean): void;
}

/** Who is told what the processes of a confined task do. */
export interface Observer {
  /** Whether it is to be told of programs. */
  readonly wantsPrograms: boolean;
  /** Called before the worker starts. */
  watchBegan(watch: Watch): void;
  /** The watch has failed, so the task can start no program and make no connection any more. */
  watchFailed(reason: string): void;
  sawProgram(program: SeenProgram): void;
  /** A process connected, or sent a datagram, to an address that is not the task's own, and got nowhere. */
  sawBlocked(host: string): void;
}
