// A call is several events, and becomes one span when the last of them comes. This says which belong together.
import { isLive } from '../../../shared/events.ts';
import type { LogEvent, ReaderBox } from '../types.ts';

interface Part {
  /** Tells the call from the task's others. */
  call: string;
  isLast: boolean;
}

/** Undefined for an event that is no part of a call of a tool or a model, or of an approval. */
export function partOf(event: LogEvent): Part | undefined {
  switch (event.type) {
    case 'tool.call':
    case 'tool.result':
      return { call: `${event.reported ? 'reported' : 'tool'} ${event.key}`, isLast: event.type === 'tool.result' };
    case 'model.call':
      return { call: `model ${event.key}`, isLast: false };
    case 'model.result':
      return { call: `model ${event.key}`, isLast: !event.charged };
    case 'cost':
      return event.metered && { call: `model ${event.key}`, isLast: true };
    case 'approval.asked':
      return { call: `approval ${event.approval?.id}`, isLast: false };
    case 'approval.answered':
      return { call: `approval ${event.id}`, isLast: true };
    default:
      return undefined;
  }
}

export const endsTask = (event: LogEvent): boolean => event.type === 'task.state' && !isLive(event.state);

/** One task's calls that lack their last event. It holds seqs and no text, so what a task writes takes no memory here. */
export class OpenCalls {
  readonly seqs = new Map<string, number[]>();
  hasEnded = false;

  /** Reads from the log which of the task's calls were open before this event, so that a restart loses none. */
  static async before({ task, seq }: LogEvent, box: ReaderBox): Promise<OpenCalls> {
    const open = new OpenCalls();
    for await (const event of box.events({ task, before: seq })) {
      const part = partOf(event);
      if (part) open.take(part, event.seq);
      else if (endsTask(event)) open.hasEnded = true;
    }
    if (open.hasEnded) open.seqs.clear();
    return open;
  }

  take({ call, isLast }: Part, seq: number): void {
    if (isLast) this.seqs.delete(call);
    else this.seqs.set(call, [...(this.seqs.get(call) ?? []), seq]);
  }
}
