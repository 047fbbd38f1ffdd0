// The broker's words to the core. All text in them is the task's or the service's, so it is scrubbed and then cut.
import { type CallReport, MODEL_CONTENT_BYTES, MODEL_NAME_CHARS, type ResultReport } from '../../shared/link/model.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { scrubAndClip } from '../../shared/truncate.ts';

const CONTENT = ['input', 'output'];

export function encodeReport(report: CallReport | ResultReport, scrubber: Scrubber): string {
  return JSON.stringify(report, (name, value) => {
    if (typeof value !== 'string' || name === 'sha256' || name === 'upstream' || name === 'caches') return value;
    if (CONTENT.includes(name)) return scrubAndClip(value, MODEL_CONTENT_BYTES, scrubber) || undefined;
    return scrubAndClip(value, MODEL_NAME_CHARS, scrubber);
  });
}
