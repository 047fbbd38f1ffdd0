// The admin API's answers about the log's past: archives, searches and costs.
import { TASK_STATES } from './events.ts';

/** Lines that cannot be read, because their archive was taken away. */
export interface MissingLines {
  first: number;
  last: number;
  /** The archive's path. */
  file: string;
}

/** On an answer that passed over missing lines: their numbers, such as `1-500, 901-1200`. */
export const MISSING_HEADER = 'boxlog-missing-lines';

export interface ArchiveInfo extends MissingLines {
  /** Unpacked. */
  bytes: number;
  /** The size of its file. Absent once that is taken away. */
  packedBytes?: number;
  /** The tasks that have lines in it and have not ended. */
  neededBy: string[];
  /** The log readers that have not got to its end. It may be taken away once this and `neededBy` are empty. */
  unreadBy: string[];
  /** Its file is back, but the core built its index without it, so its lines are missing until the next start. */
  needsRestart?: true;
}

export interface ArchiveList {
  archives: ArchiveInfo[];
  /** How far the archive that is being written has got. */
  progress?: { doneBytes: number; totalBytes: number };
  /** Why the latest attempt that `archiveBytes` started has failed. */
  problem?: string;
}

/** Where a search found its text: `before`, `match` and `after` are adjacent parts of the field's value. */
export interface Excerpt {
  field: string;
  before: string;
  match: string;
  after: string;
}

export interface LogMatch extends Excerpt {
  seq: number;
  at: string;
  type: string;
  task?: string;
}

export const COST_GROUPS = ['day', 'model', 'task', 'person', 'tool'] as const;
export type CostGroup = (typeof COST_GROUPS)[number];

/** The key of what was spent on no model, through no tool, or for no person. With it, every report has the same sum. */
export const NO_KEY = '(none)';

export interface CostRow {
  key: string;
  cents: number;
  /** If they were asked for: the events that the sum counts lie between these two, both included. */
  firstSeq?: number;
  lastSeq?: number;
}

/** What a list of tasks can be narrowed to. A task that failed stays `unsuccessful` when it is undone. */
export const TASK_FILTERS = [...TASK_STATES, 'live', 'ended', 'unsuccessful'] as const;
export type TaskFilter = (typeof TASK_FILTERS)[number];

export const TASK_SORTS = ['cost', 'quota', 'updated', 'ended', 'attention'] as const;
export type TaskSort = (typeof TASK_SORTS)[number];

/** The longest text that can be searched for, and how many at once. */
export const SEARCH_CHARS = 500;
export const SEARCH_WORDS = 16;
