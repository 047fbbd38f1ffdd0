// The shape of all that the core knows. Records name lines instead of holding their text, so memory does not grow with
// what tasks write.
import type { Approval, KeepResult, TaskState } from '../../shared/events.ts';
import type { Launcher } from '../../shared/people.ts';
import type { Shelf } from '../log/shelf.ts';
import type { DailyTotals, Raise } from './daily.ts';
import type { MeteredRecord, OpenModelCalls } from './model-calls.ts';
import type { PeopleRecord } from './people.ts';
import type { SpendingRow, SpendingTotals } from './spending.ts';

export interface CallRecord {
  digest: string | undefined;
  /** Its `tool.call` or, until then, its `approval.asked`; 0 if it has neither. */
  inputLine: number;
  /** 0 until it has a result. */
  resultLine: number;
  /** The id of the latest question about its cost. */
  approval?: string;
}

/** What is needed only until a task ends. */
export interface LiveRecord {
  startedAt?: string;
  /** Set by an admin; it beats the spec's. */
  totalBytes?: number;
  /** The line of each keyed event that the worker wrote, by `eventSlot`. */
  keys: Map<string, number>;
  calls: Map<string, CallRecord>;
  pendingApprovals: Set<string>;
  /** Its log says already that it asked a name server. */
  askedResolver?: boolean;
  metered: MeteredRecord;
  /** An admin accepted damage at this line while the task was unfinished, so it must fail. */
  damagedLine?: number;
}

/** Each `…Line` is the number of the line that holds that part of the task, or 0. */
export interface TaskRecord {
  id: string;
  state: TaskState;
  createdAt: string;
  updatedAt: string;
  costCents: number;
  /** The first few models that its costs named. See `modelAmong`. */
  models: string[];
  /** The size of all its lines. */
  logBytes: number;
  createdLine: number;
  lastLine: number;
  layersLine: number;
  stepLine: number;
  summaryLine: number;
  /** Its `done` or `failed` line. */
  endLine: number;
  /** It stays so if the task is undone afterwards. */
  hasFailed: boolean;
  /** Who asked for it, if a person did. */
  person: string | undefined;
  /** Set if it belongs to a launcher. */
  launcher: Launcher | undefined;
  workspace: string | undefined;
  hasFolder: boolean;
  keep: KeepResult | undefined;
  keepEvents: number;
  live: LiveRecord | undefined;
}

export interface ApprovalRecord {
  task: string;
  line: number;
  state: Approval['state'];
  by?: string;
  /** What a yes adds to which daily limit. */
  raises?: Raise;
}

export interface State {
  /** Oldest first. See shelves.ts for their labels. */
  tasks: Shelf<TaskRecord>;
  /** The ids of the last few tasks to end, in that order, so that a list of them need not unpack every task. */
  lastEnded: string[];
  approvals: Shelf<ApprovalRecord>;
  spending: Shelf<SpendingRow>;
  spent: SpendingTotals;
  /** The `tool.call` lines that have no result yet, by `<task>.<key>`. */
  openCalls: Map<string, { line: number; tool: string }>;
  openModelCalls: OpenModelCalls;
  /** For each workspace, the tasks whose last state is `done`, in the order in which they finished. */
  layers: Map<string, string[]>;
  paused: boolean;
  people: PeopleRecord;
  daily: DailyTotals;
  enabledApps: Set<string>;
}

export function eventSlot(type: string, key: string): string {
  return `${type} ${key}`;
}
