import { NO_SECRETS } from '../../shared/fields.ts';
import { KIB } from '../../shared/limits.ts';
import { withoutPasswords } from '../../shared/scrub/arguments.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { scrubAndClipList } from '../../shared/truncate.ts';
import type { SeenProgram } from '../sandbox/watch/types.ts';
import { inThread } from '../vault/in-thread.ts';

const ARGV_BYTES = 16 * KIB;
/** Longer arguments could take milliseconds to scrub, so that is done on a thread. */
const ON_LOOP_CHARS = 16 * KIB;

/** A program's arguments as they are logged: scrubbed, and then clipped. Only long ones need waiting for. */
export function loggedArguments(program: SeenProgram, scrubber: Scrubber): string[] | Promise<string[]> {
  const { path, unread } = program;
  const argv = withoutPasswords(path, program.argv, scrubber);
  const chars = argv.reduce((sum, word) => sum + word.length + 1, 0);
  if (chars <= ON_LOOP_CHARS) return scrubAndClipList(argv, ARGV_BYTES, scrubber, unread);
  return inThread('rescrubBytes', scrubber.secrets, new TextEncoder().encode(JSON.stringify(argv))).then(({ json }) =>
    scrubAndClipList(JSON.parse(new TextDecoder().decode(json)), ARGV_BYTES, NO_SECRETS, unread),
  );
}
