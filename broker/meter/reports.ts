// The broker's words to the core. The text in them is the task's or the service's, so it is scrubbed and then cut.
import { type CallReport, MODEL_CONTENT_BYTES, MODEL_NAME_CHARS, type ResultReport } from '../../shared/link/model.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { scrubAndClip } from '../../shared/truncate.ts';

/** The messages at each end that are clipped one by one. Those between them are clipped as one. */
const END_MESSAGES = 8;
const BETWEEN = '\n\n';

/** These fields are not scrubbed or cut here: the box wrote them itself, or they have been through that already. */
const KEPT = ['sha256', 'upstream', 'caches', 'input', 'output'];

/**
 * Messages as one text that fits in the log. Short ones stay whole, and long ones share the rest, each keeping its two
 * ends. An agent puts a person's short prompt between long instructions, where one cut in the middle would lose it.
 */
export function inputFrom(messages: string[], scrubber: Scrubber): string | undefined {
  const pieces = [...messages];
  const middle = pieces.length - 2 * END_MESSAGES;
  if (middle > 1) pieces.splice(END_MESSAGES, middle, messages.slice(END_MESSAGES, -END_MESSAGES).join(BETWEEN));
  const shortestFirst = [...pieces.entries()].sort(([, a], [, b]) => a.length - b.length);
  let room = MODEL_CONTENT_BYTES;
  for (const [done, [at, piece]] of shortestFirst.entries()) {
    const clipped = scrubAndClip(piece, Math.floor(room / (pieces.length - done)) - 2 * BETWEEN.length, scrubber);
    room -= Buffer.byteLength(JSON.stringify(clipped + BETWEEN));
    pieces[at] = clipped;
  }
  return pieces.join(BETWEEN) || undefined;
}

export function encodeReport(report: CallReport | ResultReport, scrubber: Scrubber): string {
  return JSON.stringify(report, (name, value) =>
    typeof value !== 'string' || KEPT.includes(name) ? value : scrubAndClip(value, MODEL_NAME_CHARS, scrubber),
  );
}
