import type { EventOf } from '../../../shared/events.ts';
import { pace } from '../pace.ts';
import type { LogEvent, ReaderBox } from '../types.ts';
import { endsTask, OpenCalls, partOf } from './open-calls.ts';
import { Outbox } from './outbox.ts';
import { rootOf, spanOf } from './spans.ts';

/** Ships each task as a trace: a span for each call as it ends, and the root when the task does. */
export class Shipper {
  private readonly box: ReaderBox;
  private readonly outbox: Outbox;
  /** The open calls of each task that had not ended by `takenSeq`. */
  private readonly openByTask = new Map<string, OpenCalls>();
  /** A batch that failed comes again from its start. Up to here, its spans are sent or in the outbox. */
  private takenSeq = 0;

  constructor(box: ReaderBox) {
    this.box = box;
    this.outbox = new Outbox(box);
  }

  /** Resolves once the receiver has the span of everything that these events complete. */
  async ship(events: LogEvent[]): Promise<void> {
    const inHand = new Map(events.map((event) => [event.seq, event]));
    const worked = pace();
    for (const event of events) {
      if (event.seq <= this.takenSeq) continue;
      if (this.outbox.isFull) await this.outbox.flush();
      if (typeof event.task === 'string') await this.take(event, event.task, inHand);
      this.takenSeq = event.seq;
      await worked(this.box.line(event).length);
    }
    await this.outbox.flush();
  }

  /** If this rejects, it can be called again with the same event. */
  private async take(event: LogEvent, task: string, inHand: Map<number, LogEvent>): Promise<void> {
    const { box, outbox, openByTask } = this;
    if (event.type === 'task.created') openByTask.set(task, new OpenCalls());
    const part = partOf(event);
    if (!part && !endsTask(event)) return outbox.add(spanOf([event], event, box));
    const open = openByTask.get(task) ?? (await OpenCalls.before(event, box));
    if (!open.hasEnded) openByTask.set(task, open);
    if (part) {
      // After a task's end no more parts can be expected, so each late event becomes a span at once.
      if (part.isLast || open.hasEnded) {
        outbox.add(spanOf([...(await this.eventsAt(open.seqs.get(part.call), inHand)), event], event, box));
      }
      open.take(part, event.seq);
    } else if (!open.hasEnded) {
      for (const [call, seqs] of open.seqs) {
        outbox.add(spanOf(await this.eventsAt(seqs, inHand), event, box));
        open.seqs.delete(call);
        if (outbox.isFull) await outbox.flush();
      }
      outbox.add(rootOf(event as EventOf<'task.state'>, box));
      openByTask.delete(task);
    }
  }

  private async eventsAt(seqs: number[] | undefined, inHand: Map<number, LogEvent>): Promise<LogEvent[]> {
    const events: LogEvent[] = [];
    for (const seq of seqs ?? []) {
      const held = inHand.get(seq);
      if (held) events.push(held);
      else for await (const event of this.box.events({ after: seq - 1, before: seq + 1 })) events.push(event);
    }
    return events;
  }
}
