import type { LogMatch } from '../../../shared/history.ts';
import type { Admin } from '../admin.ts';
import { linesOf, parseSearchText, printExcerpt } from './history.ts';
import type { JsonOption } from './options.ts';
import { columns, formatTime, print, report } from './output.ts';
import { resolveTaskId } from './task-id.ts';

interface Options extends JsonOption {
  limit: number;
  box?: string;
  task?: string;
  type?: string;
}

/** `boxlog search` with no cluster: the newest events of this box's log that hold every word. */
export async function searchLocally(admin: Admin, words: string[], options: Options): Promise<void> {
  const { limit, box, task, type } = options;
  if (box !== undefined)
    throw new Error('--box needs a cluster that boxes ship to. Without one, only this log is searched.');
  const query = new URLSearchParams(words.map((word): [string, string] => ['q', parseSearchText(word)]));
  const rest = { as: 'matches', last: String(limit), type, task: task && (await resolveTaskId(admin, task)) };
  for (const [name, value] of Object.entries(rest)) if (value) query.set(name, value);
  const matches: LogMatch[] = [];
  for await (const lines of linesOf(await admin.stream(`/api/log?${query}`))) {
    for (const line of lines) matches.push(JSON.parse(line));
  }
  const shown = matches.reverse().map((found) => ({ ...found, excerpt: found.before + found.match + found.after }));
  report(options, shown, () => {
    for (const match of matches) {
      print([formatTime(match.at), `line ${match.seq}`, match.task, match.type].filter(Boolean).join('  '));
      printExcerpt('    ', match, columns());
    }
    if (matches.length === 0) print("No event of this box's log matches.");
    if (matches.length === limit) print(`These are the newest ${limit}. For more, raise --limit.`);
  });
}
