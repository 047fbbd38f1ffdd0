import type { Readable, Writable } from 'node:stream';
import type { TerminalSize } from '../../shared/link/attach.ts';
import type { Spec } from '../../shared/spec.ts';
import type { LastingHome } from '../homes/load.ts';
import type { TaskNetwork } from './network/types.ts';
import type { Observer } from './watch/types.ts';

/** The `launcherUid` of a launcher who is no user of this machine, and so owns no file. */
export const NO_UID = -1;

/** Everything it takes to start one task's worker. */
export interface Launch {
  id: string;
  spec: Spec;
  /** The done tasks whose changes it sees, newest first. */
  layers: string[];
  /** The task's uid and gid; undefined under --no-isolation. */
  uid: number | undefined;
  /** If set, each of its `mounts` must belong to this user when it is opened. */
  launcherUid?: number;
  /** Small files, by name, that a confined task finds at the top of its home at each start. */
  homeFiles?: Record<string, string>;
  /** Its home starts as a copy of this one. */
  home?: LastingHome;
  /** With this it gets a terminal of that size, in place of pipes. */
  terminal?: TerminalSize;
  /** The program and its arguments. `boxlog` is on the PATH. */
  command: string[];
  /** The variables beyond PATH, HOME, USER, BOX_SOCKET, BOX_TASK and the proxy's, given the proxy's URL. */
  env(proxyUrl: string): Record<string, string>;
  /** Is told what the processes of a confined task do. */
  observer: Observer;
  /** The worker starts only once this has resolved. */
  brokerReady: Promise<void>;
}

export type NewTask = Pick<Launch, 'id' | 'spec' | 'launcherUid'> & { uid: number };

export interface Exit {
  /** The exit code as a shell would give it: 128 plus the number of a signal. */
  code: number;
  /** A plain sentence, when the box knows why: program not found, killed by a signal, out of memory. */
  cause?: string;
  /** It was stopped for its disk limit or for the log's reserve, so the task must be undone. */
  overDisk?: boolean;
}

export interface Worker {
  stdin: Writable;
  /** Both end after `exited`, once all that the worker wrote has been read. */
  stdout: Readable;
  stderr: Readable;
  /** Present if it has a terminal. All that it prints then comes as `stdout`. */
  resize?(size: TerminalSize): void;
  /** The sockets of its network. The caller hands them to the broker, and closes them. */
  proxy: TaskNetwork;
  /** Resolves, and never rejects, once every process of the task is gone. */
  exited: Promise<Exit>;
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  /** Ends every process of the task, frozen or not. Wait for `exited`. */
  kill(): void;
}

export interface Sandbox {
  /** Rejects with a Refusal if the spec's files, mounts or limits cannot be given on this machine. */
  check(spec: Spec): Promise<void>;
  /** For a new task with a folder in the home: begins what its start will need. `start` or `release` must follow. */
  getReady(task: NewTask): void;
  /** First ends whatever an earlier run of this task left. Rejects with a sentence for the task's `error`. */
  start(launch: Launch): Promise<Worker>;
  /**
   * Resolves once all that the task wrote before this call is on disk, also after its worker has ended. Rejects with a
   * Refusal. If files may have been lost, the worker is stopped with that cause, and every later call rejects too.
   */
  flush(id: string): Promise<void>;
  /** Lets go of the disk of a task whose worker has ended. Never rejects. */
  release(id: string): Promise<void>;
  /** Ends whatever a task's run under an earlier core left, for a task that will not be started again. */
  sweep(id: string): Promise<void>;
}
