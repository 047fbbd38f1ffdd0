// A task as a reviewer reads it: what it was asked, and then each turn with all that followed from it.
import type { Tokens } from './events.ts';
import type { Review, Witness } from './review.ts';

export const TURNS_PER_PAGE = 25;

/** One event in short, or a run of events of one kind. Its texts are cut; the log has the rest, at `seq`. */
export interface StoryItem {
  seq: number;
  at: string;
  type: string;
  witness: Witness;
  /** The tool, host, state, track or result of a keep. */
  name?: string;
  text?: string;
  /** It was refused, denied or in conflict. */
  failed?: true;
  /** It happened while the tool call above it had no result yet. */
  isUnder?: true;
  /** For a run of programs, or of attempts on a host: how many there were, and the seq of the last. */
  count?: number;
  lastSeq?: number;
  /** For a host. */
  sentBytes?: number;
  receivedBytes?: number;
  /** How a call ended. */
  result?: { seq: number; ok: boolean; ms: number; text?: string };
}

export interface StoryPart {
  items: StoryItem[];
  /** The events that had no room: how many, and the first. */
  more?: { count: number; seq: number };
}

export interface Turn extends StoryPart {
  /** From 1. */
  number: number;
  /** The `model.call` or `task.step` that begins it. */
  start: StoryItem;
  /** What the user said, if this call was the first to carry it. */
  heard?: string;
  said?: string;
  /** From its start to its last event. */
  ms: number;
  cents: number;
  estimated?: true;
  tokens?: Tokens;
}

/** One page of a task's story. */
export interface Story {
  prompt?: Review['prompt'] & { seq: number };
  /** What begins a turn: a call to a model or, in a task that made none, a step. */
  turnType: 'model.call' | 'task.step';
  turnCount: number;
  /** What came before the first turn. Only the first page has it. */
  opening?: StoryPart;
  turns: Turn[];
  /** The task's end, and what came after. Only the last page has it. */
  ending?: StoryPart;
}

/** The result of the call that has seq `of`, or the call of that result. */
export interface Partner {
  of: number;
  seq: number;
  at: string;
  type: string;
  /** Of a call: its tool or model. */
  name?: string;
  /** Of a result. */
  ok?: boolean;
}

/** How many partners one request may ask for. */
export const MOST_PARTNERS = 300;

export const SUBJECT_FIELDS = ['command', 'cmd', 'pattern', 'file_path', 'notebook_path', 'path', 'url', 'query'];

/** The command, file or address that a tool's input is about, and the input's other fields, if it has any. */
export function subjectOf(input: unknown): { subject?: string; rest?: unknown } {
  if (typeof input !== 'object' || input === null) return { rest: input };
  const fields = input as Record<string, unknown>;
  const name = SUBJECT_FIELDS.find((field) => typeof fields[field] === 'string');
  if (name === undefined) return { rest: input };
  const { [name]: subject, ...rest } = fields;
  return { subject: subject as string, rest: Object.keys(rest).length > 0 ? rest : undefined };
}

/** Whether a `tool.result` or `model.result` tells of a success. */
export function isSuccess(result: { type: string; ok?: unknown; status?: unknown; error?: unknown }): boolean {
  if (result.type === 'tool.result') return Boolean(result.ok);
  return result.error === undefined && Number(result.status) >= 200 && Number(result.status) < 300;
}

export const RESULT_TYPES: Record<string, string> = { 'tool.call': 'tool.result', 'model.call': 'model.result' };

export const isCall = (type: string): boolean => Object.hasOwn(RESULT_TYPES, type);
export const isResult = (type: string): boolean => Object.values(RESULT_TYPES).includes(type);

/** What a call and its result share. What a worker reports never answers a call that the box ran. */
export function slotOf(event: { type: string; task?: unknown; reported?: unknown; key?: unknown }): string {
  return JSON.stringify([event.task, event.type.split('.')[0], Boolean(event.reported), event.key]);
}
