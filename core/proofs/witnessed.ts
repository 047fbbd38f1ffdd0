import { Refusal } from '../../shared/errors.ts';
import type { EventOf } from '../../shared/events.ts';
import { KIB } from '../../shared/limits.ts';
import type { SignedCheckpoint } from '../../shared/proofs.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { parseCheckpoint } from './checkpoint.ts';
import type { Signer } from './signer.ts';

const NOTES_AT_ONCE = 256;
/** A longer note is not the witness app's. */
const NOTE_BYTES = 64 * KIB;

/** The checkpoints in the witness app's notes, newest first. */
async function* notedCheckpoints(log: StoredLog): AsyncGenerator<string> {
  for (let last = log.lines; last > 0; ) {
    const after = await log.startOfLast(NOTES_AT_ONCE, last + 1, { type: 'note' });
    const found: string[] = [];
    for await (const page of log.pages(after, last, { type: 'note' })) {
      for (const { bytes } of page.filter((line) => line.bytes.length <= NOTE_BYTES)) {
        const { track, data } = JSON.parse(bytes.toString()) as EventOf<'note'>;
        const checkpoint = (data as { checkpoint?: unknown } | null)?.checkpoint;
        if (track === 'witness' && typeof checkpoint === 'string') found.push(checkpoint);
      }
    }
    yield* found.reverse();
    last = after;
  }
}

/** The latest checkpoint of the present origin that a witness has cosigned, with its cosignatures. */
export async function lastWitnessed(log: StoredLog, signer: Signer): Promise<SignedCheckpoint> {
  const { origin, key } = signer.key;
  for await (const checkpoint of notedCheckpoints(log)) {
    const parsed = parseCheckpoint(checkpoint);
    if (parsed?.origin === origin && signer.hasSigned(checkpoint))
      return { checkpoint, origin, key, size: parsed.size, root: parsed.root };
  }
  throw new Refusal('not_found', `No witness has cosigned a checkpoint of ${origin} yet. See: boxlog status`);
}
