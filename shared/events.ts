import type { ErrorCode } from './errors.ts';
import type { FileEvents, KeepResult } from './events/files.ts';
import type { ModelEvents } from './events/model.ts';
import type { ObservedEvents } from './events/observed.ts';
import type { Launcher, Who } from './people.ts';
import type { Spec } from './spec.ts';

export type * from './events/files.ts';
export type * from './events/model.ts';
export type * from './events/observed.ts';

export const TASK_STATES = ['queued', 'running', 'waiting', 'done', 'failed', 'undone'] as const;
export type TaskState = (typeof TASK_STATES)[number];

export function isLive(state: TaskState): boolean {
  return state === 'queued' || state === 'running' || state === 'waiting';
}

/** Tracks of `note` events that only the core writes. */
export const CORE_TRACKS: readonly string[] = [
  'vault',
  'settings',
  'apps',
  'kill-switch',
  'security',
  'terminal',
  'allowance',
  'permissions',
];

export type RefusalCounts = Partial<Record<ErrorCode, number>>;

export interface Approval {
  id: string;
  task: string;
  question: string;
  costCents: number;
  payee?: string;
  purpose?: string;
  state: 'pending' | 'approved' | 'denied';
  /** Whose words the question is: the task's own, the box's (over budget) or a tool's. */
  from: 'task' | 'box' | 'tool';
  /** The call that this approval covers. A large input is clipped to `{truncated, bytes, sha256, start}`. */
  call?: { key: string; tool: string; input: unknown; digest: string };
  /** On a question of the box's about money: what the task had spent when it was asked. */
  spentCents?: number;
  /** What the task has spent by now, while the question is pending. The APIs add this; the log does not have it. */
  nowSpentCents?: number;
  /** On a question about a daily limit: a yes raises that limit, for that day, by `costCents`. */
  raises?: { limit: string; day: string };
  by?: string;
}

/** Each event's own fields, by type. */
export interface EventFields extends FileEvents, ModelEvents, ObservedEvents {
  'task.created': { spec: Spec; user: string; base?: string; app?: string; launcher?: Launcher; who?: Who };
  'task.state': {
    state: TaskState;
    layers?: string[];
    error?: string;
    summary?: string;
    refused?: RefusalCounts;
    droppedSpans?: number;
    who?: Who;
  };
  'task.step': { text: string; data?: unknown; key?: string };
  'tool.call': { key: string; tool: string; input: unknown; reported?: true; cents?: number; digest?: string };
  'tool.result': {
    key: string;
    ok: boolean;
    output?: unknown;
    error?: string;
    cents?: number;
    reported?: true;
    /** Only for a call that was refused before it ran, and so has no `tool.call`. */
    tool?: string;
    digest?: string;
  };
  'approval.asked': { approval: Approval };
  'approval.answered': { id: string; approved: boolean; by: string; who?: Who };
  note: { track: string; data: unknown; text?: string; who?: Who };
}

export type EventType = keyof EventFields;

export interface Envelope {
  seq: number;
  at: string;
  task?: string;
  /** The hash of the line before. A log that another program wrote may lack it on its first lines. */
  prev?: string;
}

export type EventOf<T extends EventType> = Envelope & { type: T } & EventFields[T];

/** A line of the log. One that another program wrote may have other types and fields. */
export type LogEvent = { [T in EventType]: EventOf<T> }[EventType];

export interface Usage {
  usedBytes: number;
  totalBytes: number;
  remainingBytes: number;
  stepBytes: number;
}

/** A task as both APIs show it. */
export interface Task extends Spec {
  id: string;
  state: TaskState;
  user: string;
  /** The commit that its folder stood at, if that is in a repository. */
  base?: string;
  /** Who asked for it. */
  who?: Who;
  layers: string[];
  costCents: number;
  createdAt: string;
  updatedAt: string;
  /** The text of its latest step. */
  step?: string;
  summary?: string;
  error?: string;
  /** The result of its latest `keep` event. */
  keep?: KeepResult;
  socket?: string;
  brokerPid?: number;
  usage?: Usage;
}
