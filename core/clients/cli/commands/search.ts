import { type Command, InvalidArgumentError } from 'commander';
import type { Match, Query } from '../../../apps/elastic/search.ts';
import { clusterSettings } from '../cluster-settings.ts';
import { searchLocally } from '../local-search.ts';
import { adminOf, dataCommand, type JsonOption, parseWhole } from '../options.ts';
import { formatTime, print, report } from '../output.ts';

const USUAL_MATCHES = 20;
/** A cluster's own limit for one search. */
const MOST_MATCHES = 10_000;

function parseLimit(text: string): number {
  const limit = parseWhole(text);
  if (limit < 1 || limit > MOST_MATCHES) throw new InvalidArgumentError(`Give a number from 1 to ${MOST_MATCHES}.`);
  return limit;
}

function printMatch({ at, host, box, seq, task, type, excerpt }: Match): void {
  const heading = [at && formatTime(at), host, `box ${box}`, `line ${seq}`, task, type];
  print(heading.filter(Boolean).join('  '), `    ${excerpt}`);
}

export function register(program: Command): void {
  dataCommand(
    program,
    'search <words...>',
    'find events, newest first: in the cluster if one is set up, or else in the log',
  )
    .option('--box <id>', 'only events of this box')
    .option('--task <id>', 'only events of this task')
    .option('--type <type>', 'only events of this type, such as tool.call')
    .option('--limit <number>', 'how many to show', parseLimit, USUAL_MATCHES)
    .addHelpText('after', '\nAn event must hold every word. Quote a phrase:\n  boxlog search deploy "disk full"')
    .action(async (words: string[], options: JsonOption & Omit<Query, 'words'>, command: Command) => {
      const values = clusterSettings(command);
      if (!values) return searchLocally(adminOf(command), words, options);
      const { search } = await import('../../../apps/elastic/search.ts');
      const matches = await search({ ...options, words }, (name) => values.get(name));
      report(options, matches, () => {
        for (const match of matches) printMatch(match);
        if (matches.length === 0) print('No shipped event matches.');
        if (matches.length === options.limit) print(`These are the newest ${options.limit}. For more, raise --limit.`);
      });
    });
}
