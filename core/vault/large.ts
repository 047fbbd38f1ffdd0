// Scrubbing in the core for values whose size a task chooses. Neither function holds the event loop for long.
import { rescrub } from '../../shared/json/rescrub.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { inThread, inTurnIfLong } from './in-thread.ts';
import { LargeWriter, TURN_CHARS, type Written } from './large-writer.ts';

export type { Written };

/** Does `work` again for as long as the secrets change under it. */
async function underLatest<T>(current: () => Scrubber, work: (scrubber: Scrubber) => Promise<T>): Promise<T> {
  for (;;) {
    const scrubber = current();
    const result = await work(scrubber);
    if (current().secrets.values === scrubber.secrets.values) return result;
  }
}

/**
 * Any value as scrubbed JSON, under the secrets that are in force when it resolves. Past `limitBytes` only its size and
 * hash are kept. Rejects if the value cannot be written, as one that holds itself cannot.
 */
export function scrubLarge(value: unknown, limitBytes: number, current: () => Scrubber): Promise<Written> {
  return underLatest(current, (scrubber) => new LargeWriter(scrubber, limitBytes).write(value));
}

/** As `rescrub`, under the secrets that are in force when it resolves. */
export function rescrubLarge(json: Buffer, current: () => Scrubber): Promise<{ json: Buffer; masks: number }> {
  return underLatest(current, async (scrubber) => {
    if (json.length <= TURN_CHARS) {
      const { result, masks } = scrubber.counting(() => rescrub(json.toString(), scrubber));
      return { json: Buffer.from(result), masks };
    }
    const { json: clean, masks } = await inTurnIfLong(json, () => inThread('rescrubBytes', scrubber.secrets, json));
    return { json: Buffer.from(clean.buffer, clean.byteOffset, clean.length), masks };
  });
}
