// What the vault's parts do on a thread.
import { rescrub } from '../../shared/json/rescrub.ts';
import { maskedBase64 } from '../../shared/scrub/bytes.ts';
import { Scrubber, type Secrets } from '../../shared/scrub/scrubber.ts';
import { type Masked, mask } from '../../shared/scrub/spans.ts';
import { needMemory } from '../system/job.ts';

export { readEnvValues } from './env-files.ts';

/** Scrubbed JSON, and how many masks went in. */
export interface Rewritten {
  json: Uint8Array;
  masks: number;
}

/** A text is searched once for each way to undo its escapes, and each is a copy. */
const TIMES_THE_TEXT = 10;

let last: Scrubber | undefined;

function scrubberOf(secrets: Secrets): Scrubber {
  last = new Scrubber(secrets, last);
  return last;
}

/**
 * The part from `from` to `to` of a long text, or of bytes as base64, with its secrets hidden. A text with nothing to
 * hide is not sent back, since each copy takes the core's memory.
 */
export function scrubPart(
  secrets: Secrets,
  around: string | Uint8Array,
  from: number,
  to: number,
  isHeader: boolean,
): Masked | undefined {
  needMemory(TIMES_THE_TEXT * around.length);
  const scrubber = scrubberOf(secrets);
  if (typeof around !== 'string') return maskedBase64(Buffer.from(around), scrubber, from, to);
  const spans = scrubber.spans(around, isHeader);
  return spans.length === 0 ? undefined : mask(around, spans, from, to);
}

export function rescrubBytes(secrets: Secrets, json: Uint8Array): Rewritten {
  needMemory(TIMES_THE_TEXT * json.length);
  const scrubber = scrubberOf(secrets);
  const { result, masks } = scrubber.counting(() => rescrub(new TextDecoder().decode(json), scrubber));
  return { json: new TextEncoder().encode(result), masks };
}
