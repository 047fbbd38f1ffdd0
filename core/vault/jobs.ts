// What the vault's parts do on a thread.
import { rescrub } from '../../shared/json/rescrub.ts';
import { quote } from '../../shared/json/write.ts';
import { maskedBase64 } from '../../shared/scrub/bytes.ts';
import { Scrubber, type Secrets } from '../../shared/scrub/scrubber.ts';
import { mask } from '../../shared/scrub/spans.ts';
import { collectGarbage } from '../system/garbage.ts';

export { readEnvValues } from './env-files.ts';

/** Scrubbed JSON, or a part of it, and how many masks went in. */
export interface Rewritten {
  json: Uint8Array;
  masks: number;
}

let last: Scrubber | undefined;

function scrubberOf(secrets: Secrets): Scrubber {
  last = new Scrubber(secrets, last);
  return last;
}

/** The part of a long text, or of bytes to be written as base64, from `from` to `to`, as it stands inside a JSON string. */
export function scrubPart(
  secrets: Secrets,
  around: string | Uint8Array,
  from: number,
  to: number,
  isHeader: boolean,
): Rewritten {
  const scrubber = scrubberOf(secrets);
  const { text, masks } =
    typeof around === 'string'
      ? mask(around, scrubber.spans(around, isHeader), from, to)
      : maskedBase64(Buffer.from(around), scrubber, from, to);
  // The search has left a copy of the text for each way to undo its escapes.
  collectGarbage();
  return { json: new TextEncoder().encode(quote(text).slice(1, -1)), masks };
}

export function rescrubBytes(secrets: Secrets, json: Uint8Array): Rewritten {
  const scrubber = scrubberOf(secrets);
  const { result, masks } = scrubber.counting(() => rescrub(new TextDecoder().decode(json), scrubber));
  return { json: new TextEncoder().encode(result), masks };
}
