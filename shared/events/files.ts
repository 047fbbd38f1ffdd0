// What the log and the admin API say about a task's files.
import type { Who } from '../people.ts';
import { formatCount } from '../text.ts';

export interface Change {
  path: string;
  change: 'added' | 'modified' | 'deleted';
  /** In a `keep` event: of the file's new content, or of a link's target. */
  sha256?: string;
}

export interface ChangedFile extends Omit<Change, 'sha256'> {
  /** Git would ignore it. */
  ignored: boolean;
  kept: boolean;
}

/** A part of a task's changes. */
export interface FileList {
  /** How many files there are outside `folders`. */
  count: number;
  files: ChangedFile[];
  /** The ignored folders that are folded, and how many changes each has. */
  folders: { path: string; count: number; kept: boolean }[];
}

export type KeepResult = 'pending' | 'kept' | 'conflict' | 'reverted';

export interface FileEvents {
  keep: {
    result: KeepResult;
    /** How many changes or conflicts there are. The lists hold as many as fit. */
    count?: number;
    changes?: Change[];
    conflicts?: string[];
    /** `repository` is the path of a new one, which the keep put in place. */
    branches?: { name: string; commit: string; repository?: string }[];
    /** After a keep of a part: how many changes and branches are still not kept. After an undo: how many paths it left. */
    left?: number;
    /** The folder, in the task's, into which an undo put the old versions of the files that it left. */
    saved?: string;
    /** The folder has a Makefile or the like, and its files' times may mislead the next build. */
    rebuild?: true;
    who?: Who;
  };
}

export interface UndoRequest {
  /** Leaves a kept file that has changed since, if git ignores it. */
  leaveIgnored?: boolean;
}

/** Commits that a task made, as the branch that a keep gives them. */
export interface MadeBranch {
  name: string;
  commit: string;
  /** How many of its commits are new. */
  commits: number;
  subject: string;
  /** The nearest 20 of its other new commits. */
  earlier: { commit: string; subject: string }[];
  /** The path of its repository, if that lies inside the task's folder. */
  repository?: string;
}

/** What a task changed, in short. */
export interface Summary {
  count: number;
  /** How many of the changes git would ignore. */
  ignored: number;
  branches: MadeBranch[];
  /** How many changes and branches are not kept. */
  unkept: number;
  /** Sentences about work of the task's that a keep leaves out. */
  leftOut: string[];
}

export interface ViewFacts {
  /** The commit that the folder's repository was at. */
  base?: string;
  warnings: string[];
}

export interface KeepRequest {
  paths?: string[];
  /** The caller's current folder. If it is in the task's folder, or a path leads there from it, that path counts from it. */
  from?: string;
  /** False to leave out what git would ignore. */
  ignored?: boolean;
  merge?: boolean;
  /** Make just this branch, and touch no file. */
  branch?: string;
}

export interface PruneRequest {
  unkept?: boolean;
  olderThanSeconds?: number;
  dryRun?: boolean;
}

export interface Pruned {
  tasks: string[];
  bytes: number;
  /** The tasks that stay for their unkept changes, if there are any. */
  unkept?: string[];
}

/** Long work on a task's files that is under way. */
export interface FileProgress {
  task: string;
  folder?: string;
  doing: string;
  done: number;
  total?: number;
}

export const REBUILD_ADVICE =
  'Your next build may take old outputs for current ones. To be sure, build it all once, as with: make -B';

export function describeBranch({ name, commit, commits, subject, repository }: MadeBranch): string {
  const what = /^boxlog\/\w+\/stash-\d+$/.test(name) ? 'A stash' : formatCount(commits, 'commit');
  return `${what} for the branch ${name}${repository ? ` in ${repository}` : ''}: ${commit.slice(0, 7)} ${subject}`;
}
