// What a reviewer wants to know of one task, and whether the box saw each event or the task only reported it.
import type { Change, KeepResult, Tokens, Traffic } from './events.ts';

/** `task`: the box has only the task's word for it. `box`: the box saw it, did it, or took it from an admin or app. */
export type Witness = 'box' | 'task';

/** The fields that decide whose word an event is. */
export interface Witnessed {
  type: string;
  reported?: unknown;
  metered?: unknown;
  approval?: { from?: unknown };
}

export function witnessOf({ type, reported, metered, approval }: Witnessed): Witness {
  if (type === 'cost') return metered ? 'box' : 'task';
  if (type === 'approval.asked') return approval?.from === 'task' ? 'task' : 'box';
  return type === 'task.step' || reported ? 'task' : 'box';
}

/** The largest rows of a list, and the sum of all the others if there are any. */
export interface Ranking<Sums> {
  rows: ({ name: string } & Sums)[];
  others?: Sums;
}

export interface ModelSums extends Required<Tokens> {
  calls: number;
  cents: number;
  /** How many of the calls have an estimated cost. */
  estimated: number;
}

export interface Review {
  /** The spec's prompt, or else the user's last message in the task's first model call. */
  prompt?: { text: string; from: 'spec' | 'model.call' };
  /** By model. `metered` is what the box measured; `reported` is the task's own word, where that was added to its cost. */
  costs: { metered: Ranking<ModelSums>; reported: Ranking<ModelSums>; toolCents: number };
  /** By path. */
  programs: Ranking<{ count: number }>;
  hosts: Ranking<Omit<Traffic, 'host'>>;
  blocked: Ranking<{ count: number }>;
  /** From its latest `keep` event with a list. `changes` has the first of `count`. */
  files?: { result: KeepResult; count: number; changes: Change[] };
  /** Says so if events have lost their content to the allowance, or a model has no price. */
  warnings: string[];
  events: { type: string; witness: Witness; count: number }[];
}
