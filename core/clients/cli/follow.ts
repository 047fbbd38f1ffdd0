import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../../shared/errors.ts';
import type { Status } from '../../api/routes/status.ts';
import { type Admin, queryOf } from '../admin.ts';

export interface Selection {
  after?: number;
  last?: number;
  task?: string;
  type?: string;
}

const RECONNECT_MS = 250;

/** The whole pieces of a stream's text, in batches. A piece that is cut off by the stream's end is dropped. */
export async function* splitText(stream: Readable, separator: string): AsyncGenerator<string[]> {
  const utf8 = new TextDecoder();
  let rest = '';
  let lastChar = '';
  for await (const chunk of stream) {
    const text = utf8.decode(chunk, { stream: true });
    rest += text;
    // Only the new text is searched, or a long piece would be searched once for each of its chunks.
    const hasEnd = (lastChar + text).includes(separator);
    lastChar = text.slice(-1);
    if (!hasEnd) continue;
    const pieces = rest.split(separator);
    rest = pieces.pop() as string;
    if (pieces.length > 0) yield pieces;
  }
}

/** The core sends `id` and then `data` for each event. Other blocks are heartbeats. */
function eventsIn(blocks: string[]): { seq: number; line: string }[] {
  return blocks.flatMap((block) => {
    const head = /^id: (\d+)\ndata: /.exec(block);
    return head ? [{ seq: Number(head[1]), line: block.slice(head[0].length) }] : [];
  });
}

/**
 * The log's lines, in batches, from where `selection` says and on for ever, through restarts of the core, with no gap
 * or repeat. Throws only if the first connection fails. Ends when the signal aborts.
 */
export async function* followLog(admin: Admin, selection: Selection, signal?: AbortSignal): AsyncGenerator<string[]> {
  let next = selection;
  // "The last so many" would name other events after a restart, so the log's end is noted before the first comes.
  const end = selection.last === undefined ? 0 : (await admin.get<Status>('/api/status')).log.seq;
  for (let connected = false; !signal?.aborted; await sleep(RECONNECT_MS)) {
    try {
      const stream = await admin.stream(`/api/log/stream${queryOf({ ...next })}`, signal);
      if (!connected) next = { ...selection, after: Math.max(end, selection.after ?? 0), last: undefined };
      connected = true;
      for await (const blocks of splitText(stream, '\n\n')) {
        const events = eventsIn(blocks);
        const last = events.at(-1);
        if (!last) continue;
        next = { ...selection, after: last.seq, last: undefined };
        yield events.map(({ line }) => line);
      }
    } catch (error) {
      if (signal?.aborted) return;
      if (!connected || error instanceof Refusal) throw error;
    }
  }
}
