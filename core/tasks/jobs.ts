// The work on a task's output that runs on a thread.
import { Scrubber, type Secrets } from '../../shared/scrub/scrubber.ts';
import { scrubbedTail } from './tail-text.ts';

let last: Scrubber | undefined;

export function readTail(secrets: Secrets, held: Uint8Array, isTerminal: boolean): string {
  last = new Scrubber(secrets, last);
  return scrubbedTail(last, Buffer.from(held), isTerminal);
}
