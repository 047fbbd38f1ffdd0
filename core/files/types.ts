import type {
  Change,
  EventFields,
  FileProgress,
  KeepRequest,
  KeepResult,
  Pruned,
  PruneRequest,
  Summary,
  TaskState,
  UndoRequest,
  ViewFacts,
} from '../../shared/events.ts';
import type { Who } from '../../shared/people.ts';
import type { EnvFolders } from '../../shared/scrub/names.ts';
import type { Spec } from '../../shared/spec.ts';
import type { Showing } from './diff/reports.ts';

/** What the log says about one task's files. */
export interface FilesRecord {
  id: string;
  state: TaskState;
  /** Whether its spec has a `folder`. Unlike `spec` and `layers`, this costs no read of the log. */
  hasFolder: boolean;
  spec: Spec;
  layers: string[];
  /** The result of its latest `keep` event, and how many it has. */
  keep?: KeepResult;
  keepEvents: number;
  /** When its last event was logged. */
  endedAt: string;
}

/** The programs that a task started. */
export interface ProgramsRun {
  /** Their own paths. */
  programs: Set<string>;
  /** The absolute paths in their arguments. */
  named: Set<string>;
}

/** The log, as far as files go. */
export interface FilesLog {
  /** With `offered`, it may leave out all but the done and failed tasks that have a folder. */
  tasks(only?: 'offered'): Iterable<FilesRecord>;
  task(id: string): FilesRecord | undefined;
  /** The bytes that the task's next `keep` event may take. */
  roomForKeep(task: FilesRecord): Promise<number>;
  programsRun(id: string): Promise<ProgramsRun | undefined>;
  /** The bytes that these fields would take in the log, once scrubbed. */
  storedBytes(id: string, fields: EventFields['keep']): number;
  /** Resolves once the `keep` event is on disk and applied; rejects with a Refusal if the disk is full. */
  recordKeep(id: string, fields: EventFields['keep']): Promise<void>;
}

/** A spec's paths, as real paths that have been checked. */
export interface Place {
  /** The workspace or folder. */
  base: string | undefined;
  /** The box's own files, which no task sees. */
  closed: string[];
  /** Where the base appears to a confined task. */
  cwd: string;
  /** For a launcher's task: the user to whom the folder must belong. */
  launcherUid?: number;
}

/** Who keeps or undoes a task. */
export interface Actor {
  who?: Who;
  /** The task is a launcher's, so nothing may be written that its folder's owner could not write. */
  isLimited?: boolean;
}

export interface Opened extends ViewFacts {
  /** If its view was taken just now. */
  envFolders?: EnvFolders;
}

/** The changes that tasks make to workspaces and folders. Whatever rejects does so with a Refusal. */
export interface Files {
  /** At boot, before any task starts: finishes or rolls back what a crash cut off, so that files and log agree. */
  recover(): Promise<void>;
  /** Fixes what a task will see, unless that is done. The task need not be in the log yet. */
  open(id: string, spec: Spec, place: Place): Promise<Opened>;
  /** Resolves once the task's view is on disk, which it must be before a step is. Undefined if it is already. */
  flushView(id: string): Promise<void> | undefined;
  /** Removes the folder of a task that was never logged. */
  abandon(id: string): Promise<void>;
  facts(task: FilesRecord): Promise<ViewFacts>;
  /** The worker is gone and its end is about to be logged: makes its changes durable, as a layer. */
  seal(task: FilesRecord): Promise<void>;
  /** Its end has been logged: writes `keep` `pending` if it is done and has changes for a real folder. */
  offer(task: FilesRecord): Promise<void>;
  /** Throws if the task's files were pruned. */
  assertPresent(task: FilesRecord): void;
  /** Its changes, at any time, in parts. Empty for a task with no workspace or folder. */
  report(task: FilesRecord, showing: Showing): AsyncIterable<Buffer>;
  /** The first of its changes, as many as a list in memory should hold. */
  diff(task: FilesRecord): Promise<Change[]>;
  summary(task: FilesRecord): Promise<Summary>;
  /** Applies the chosen changes and logs `kept`, or none and logs `conflict`. Calls about one task must not overlap. */
  keep(task: FilesRecord, request?: KeepRequest, actor?: Actor): Promise<void>;
  /** `undone` is about to be logged: if anything was kept, restores the folder and logs `reverted`. */
  revert(task: FilesRecord, actor?: Actor, request?: UndoRequest): Promise<void>;
  prune(request?: PruneRequest): Promise<Pruned>;
  progress(): FileProgress[];
  /** Resolves once no keep or undo is under way, and all views are on disk. No keep or undo starts afterwards. */
  close(): Promise<void>;
}
