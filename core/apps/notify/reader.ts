import type { LogEvent, LogReader, ReaderBox } from '../types.ts';
import { messageFor } from './message.ts';
import { post } from './webhook.ts';

/** After a long outage, or a long time disabled, older failures are no news. */
const NEWS_MS = 24 * 3_600_000;

/** Tells a webhook of what needs a person, in the log's order and at least once. */
export class NotifyReader implements LogReader {
  readonly name = 'notify';
  readonly fields = ['approval', 'state', 'error', 'track', 'text'];
  private readonly loadedAt = new Date().toISOString();
  /** When the app first ran on this log. Failures and security notes from before then are not posted. */
  private since: string | undefined;
  /**
   * The last event that was posted. A batch that failed comes again from its start, and this keeps it from being posted
   * twice.
   */
  private sentSeq = 0;

  readonly readBatch = async (events: LogEvent[], box: ReaderBox): Promise<void> => {
    this.since ??= await this.firstRun(box);
    const sinceMs = Math.max(Date.parse(this.since), Date.now() - NEWS_MS);
    for (const event of events) {
      if (event.seq <= this.sentSeq || !needsPerson(event, box, sinceMs)) continue;
      await post(messageFor(event, box), event, box);
      this.sentSeq = event.seq;
    }
  };

  private async firstRun(box: ReaderBox): Promise<string> {
    const noted = ((await box.notes()) as ({ since?: string } | null)[]).find((note) => note?.since)?.since;
    if (noted === undefined) await box.note({ since: this.loadedAt });
    return noted ?? this.loadedAt;
  }
}

function needsPerson(event: LogEvent, box: ReaderBox, sinceMs: number): boolean {
  if (event.type === 'approval.asked') return box.approvalState(event.approval?.id) === 'pending';
  const isBad =
    event.type === 'task.state' ? event.state === 'failed' : event.type === 'note' && event.track === 'security';
  return isBad && Date.parse(event.at) >= sinceMs;
}
