import type { Change, EventFields, KeepResult, TaskState } from '../../shared/events.ts';
import type { Spec } from '../../shared/spec.ts';

/** What the log says about one task's files. */
export interface FilesRecord {
  id: string;
  state: TaskState;
  /** Whether its spec has a `folder`. Unlike `spec` and `layers`, this costs no read of the log. */
  hasFolder: boolean;
  spec: Spec;
  layers: string[];
  /** The result of its latest `keep` event. */
  keep?: KeepResult;
}

/** The log, as far as files go. */
export interface FilesLog {
  tasks(): Iterable<FilesRecord>;
  /** Resolves once the `keep` event is on disk and applied; rejects with a Refusal if the disk is full. */
  recordKeep(id: string, fields: EventFields['keep']): Promise<void>;
}

/** The changes that tasks make to workspaces and folders. Calls about one task never overlap. */
export interface Files {
  /** At boot, before any task starts: finishes or rolls back what a crash cut off, so that files and log agree. */
  recover(): Promise<void>;
  /** The worker is gone and `done` is about to be logged: makes its layer durable and fit for later tasks. */
  seal(task: FilesRecord): Promise<void>;
  /** `done` has been logged: writes `keep` `pending` if the task worked on a real folder. */
  offer(task: FilesRecord): Promise<void>;
  /** Empty for a task with no workspace or folder. */
  diff(task: FilesRecord): Promise<Change[]>;
  /** The same changes as a patch that `git apply` takes. */
  patch(task: FilesRecord): AsyncIterable<Buffer>;
  /** Applies all changes and logs `kept`, or none and logs `conflict`. Rejects with a Refusal if it has none to keep. */
  keep(task: FilesRecord): Promise<void>;
  /** `undone` is about to be logged: if the changes were kept, restores the folder and logs `reverted`. */
  revert(task: FilesRecord): Promise<void>;
  /** Removes the folders of ended tasks that nothing needs. */
  prune(): Promise<{ tasks: string[]; bytes: number }>;
}
