// The reducer's part for model calls: which are unsettled, and what a task has spent on them.
import type { EventOf } from '../../shared/events.ts';
import type { Line } from '../log/line.ts';
import { addCents } from './ledger.ts';

/** A task chooses the names. Past this many, its own cost for a further model is added as well as the box's. */
const MODEL_NAMES = 256;

/** By `<task>.<key>`: each call that lacks its `model.result`, or the `cost` that its result announced. */
export type OpenModelCalls = Map<string, { callLine: number; hasResult: boolean }>;

/** What the box has metered for a live task. */
export interface MeteredRecord {
  cents: number;
  /** As `modelId` spells them. */
  models: Set<string>;
}

export const newMeteredRecord = (): MeteredRecord => ({ cents: 0, models: new Set() });

/** One spelling for a model. Google puts `models/` before a name, and Claude Code puts options such as `[1m]` after it. */
export function modelId(name: string): string {
  return name
    .trim()
    .toLowerCase()
    .replace(/^models\/|\[\w+\]$/g, '');
}

function noteModel(metered: MeteredRecord | undefined, model: unknown): void {
  if (metered && typeof model === 'string' && metered.models.size < MODEL_NAMES) metered.models.add(modelId(model));
}

/** Takes a `model.call`, a `model.result` or a metered `cost`. `metered` is undefined once the task has ended. */
export function applyModelEvent(open: OpenModelCalls, metered: MeteredRecord | undefined, line: Line): void {
  const event = line.event as EventOf<'model.call'> | EventOf<'model.result'> | EventOf<'cost'>;
  const id = `${line.task}.${event.key}`;
  if (event.type === 'model.call') {
    open.set(id, { callLine: line.number, hasResult: false });
    if (event.worst) noteModel(metered, event.model);
  } else if (event.type === 'model.result') {
    const call = open.get(id);
    // A crash can keep the result's line and lose the cost that was written with it.
    if (call && event.charged) call.hasResult = true;
    else open.delete(id);
  } else {
    open.delete(id);
    noteModel(metered, event.model);
    if (metered && event.cents > 0) metered.cents = addCents(metered.cents, event.cents);
  }
}

/** Whether a worker's own cost for this model would count a second time what the box has measured. */
export function isMetered({ models }: MeteredRecord, model: unknown): boolean {
  return typeof model === 'string' && models.has(modelId(model));
}
