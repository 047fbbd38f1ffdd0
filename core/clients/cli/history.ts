// What the commands that look into the log's past have in common.
import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { type Command, InvalidArgumentError } from 'commander';
import { codeOf } from '../../../shared/errors.ts';
import { type Excerpt, MISSING_HEADER, SEARCH_CHARS } from '../../../shared/history.ts';
import { visible } from '../../../shared/text.ts';
import { wholeLines } from '../../../shared/text-streams.ts';
import { parseWhen, WHEN_HELP } from '../../../shared/when.ts';
import { shorten, warn } from './output.ts';

export interface TimeRange {
  since?: string;
  until?: string;
}

/** An exact time, so that `2h` means the same after a reconnection. */
function parseMoment(text: string): string {
  const time = parseWhen(text);
  if (time === undefined) throw new InvalidArgumentError(`Give ${WHEN_HELP}.`);
  return new Date(time).toISOString();
}

export function withTimeRange(command: Command): Command {
  return command
    .option('--since <when>', 'only from this date or time on (UTC), or from this long ago, such as 2h', parseMoment)
    .option('--until <when>', 'only before this', parseMoment)
    .hook('preAction', () => {
      const { since, until } = command.opts<TimeRange>();
      if (since && until && since >= until) throw new Error(`No time is both from ${since} on and before ${until}.`);
    });
}

export function parseSearchText(text: string): string {
  if (text === '' || text.length > SEARCH_CHARS)
    throw new InvalidArgumentError(`Give 1 to ${SEARCH_CHARS} characters.`);
  return text;
}

/** Passes an answer on, after a warning if it lacks lines. */
export function warnOfMissing(answer: Readable): Readable {
  const missing = (answer as IncomingMessage).headers[MISSING_HEADER];
  if (missing) warn(`Lines ${missing} are missing, because their archive was taken away. See: boxlog archive --list`);
  return answer;
}

/** The lines of an answer in JSON Lines, in batches. */
export async function* linesOf(answer: Readable): AsyncGenerator<string[]> {
  try {
    yield* wholeLines(warnOfMissing(answer).setEncoding('utf8'));
  } catch (error) {
    if (codeOf(error) !== 'ECONNRESET') throw error;
    throw new Error('The core broke off its answer. If it is still running, look for damage with: boxlog verify');
  }
}

/** Prints `start`, then as much of the excerpt as fits `width`, with the match in bold red on a terminal. */
export function printExcerpt(start: string, { before, match, after }: Excerpt, width: number): void {
  const [left, found] = [visible(before), visible(match)];
  const room = Math.max(0, width - start.length - found.length);
  const lead = Math.max(Math.floor(room / 3), room - visible(after).length);
  const shownLeft = left.length <= lead ? left : `…${left.slice(left.length - lead + 1).toWellFormed()}`;
  const marked = process.stdout.isTTY && !process.env.NO_COLOR ? `\x1b[1;31m${found}\x1b[0m` : found;
  process.stdout.write(
    `${visible(start)}${shownLeft}${marked}${shorten(after, Math.max(1, room - shownLeft.length))}\n`,
  );
}
