// What the vault's parts do on a thread.
import { rescrub } from '../../shared/json/rescrub.ts';
import { maskedBase64 } from '../../shared/scrub/bytes.ts';
import { Scrubber, type Secrets } from '../../shared/scrub/scrubber.ts';
import { type Masked, mask } from '../../shared/scrub/spans.ts';

export { readEnvValues } from './env-files.ts';

/** Scrubbed JSON, and how many masks went in. */
export interface Rewritten {
  json: Uint8Array;
  masks: number;
}

let last: Scrubber | undefined;

function scrubberOf(secrets: Secrets): Scrubber {
  last = new Scrubber(secrets, last);
  return last;
}

/** The part from `from` to `to` of a long text, or of bytes as base64, with its secrets hidden. */
export function scrubPart(
  secrets: Secrets,
  around: string | Uint8Array,
  from: number,
  to: number,
  isHeader: boolean,
): Masked {
  const scrubber = scrubberOf(secrets);
  return typeof around === 'string'
    ? mask(around, scrubber.spans(around, isHeader), from, to)
    : maskedBase64(Buffer.from(around), scrubber, from, to);
}

export function rescrubBytes(secrets: Secrets, json: Uint8Array): Rewritten {
  const scrubber = scrubberOf(secrets);
  const { result, masks } = scrubber.counting(() => rescrub(new TextDecoder().decode(json), scrubber));
  return { json: new TextEncoder().encode(result), masks };
}
