import { setTimeout as sleep } from 'node:timers/promises';
import type { Status } from '../../../shared/admin.ts';
import { Refusal } from '../../../shared/errors.ts';
import { serverEvents } from '../../../shared/text-streams.ts';
import { type Admin, queryOf } from '../admin.ts';
import { type TimeRange, warnOfMissing } from './history.ts';

export interface Selection extends TimeRange {
  q?: string;
  after?: number;
  last?: number;
  task?: string;
  type?: string;
}

const RECONNECT_MS = 250;

/**
 * The log's lines, in batches, from where `selection` says and on for ever, through restarts of the core, with no gap
 * or repeat. Throws only if the first connection fails or the core refuses a later one. Ends when the signal aborts.
 */
export async function* followLog(admin: Admin, selection: Selection, signal?: AbortSignal): AsyncGenerator<string[]> {
  let next = selection;
  // "The last so many" would name other events after a restart, so the log's end is noted before the first comes.
  const end = selection.last === undefined ? 0 : (await admin.get<Status>('/api/status')).log.seq;
  for (let connected = false; !signal?.aborted; await sleep(RECONNECT_MS)) {
    try {
      const stream = await admin.stream(`/api/log/stream${queryOf({ ...next })}`, signal);
      if (!connected) warnOfMissing(stream);
      if (!connected) next = { ...selection, after: Math.max(end, selection.after ?? 0), last: undefined };
      connected = true;
      for await (const events of serverEvents(stream.setEncoding('utf8'))) {
        next = { ...selection, after: Number(events.at(-1)?.id), last: undefined };
        yield events.map(({ data }) => data);
      }
    } catch (error) {
      if (signal?.aborted) return;
      if (!connected || error instanceof Refusal) throw error;
    }
  }
}
