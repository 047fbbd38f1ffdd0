// The parts of `boxlog show` that sum up what a task did. All that a task chose is indented, so none can pass for a heading.
import type { Change, Task } from '../../../../shared/events.ts';
import type { ModelSums, Ranking, Review, Witness } from '../../../../shared/review.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCents } from '../../../../shared/text.ts';
import { type Cell, columns, print, printTable, shorten } from '../output.ts';

/** A prompt's start and its end are shown. An agent puts its own preamble before what it was asked. */
const PROMPT_LINES = { first: 3, last: 7 };
const SHOWN_CHANGES = 20;

function printSection(heading: string, rows: Cell[][]): void {
  print('', heading);
  printTable(rows.map((row) => ['', ...row]));
}

/** A ranking's rows with each name last, where a long one has the most room. */
function rowsOf<Sums>({ rows, others }: Ranking<Sums>, cells: (sums: Sums) => Cell[]): Cell[][] {
  return [...rows.map((row) => [...cells(row), row.name]), ...(others ? [[...cells(others), '(all others)']] : [])];
}

export function printPrompt({ prompt }: Review): void {
  if (!prompt) return;
  const width = columns() - 2;
  const lines = prompt.text.match(new RegExp(`[^\\n]{1,${width}}`, 'gu')) ?? [];
  const { first, last } = PROMPT_LINES;
  const leftOut = lines.length - first - last;
  if (leftOut > 1) lines.splice(first, leftOut, `[… ${leftOut} more lines, which --json has …]`);
  print('', prompt.from === 'spec' ? 'Prompt:' : 'Prompt, from its first model call:');
  print(...lines.map((line) => `  ${shorten(line, width)}`));
}

export function printCosts({ costs: { metered, reported, toolCents } }: Review): void {
  const cells = (witness: Witness) => (sums: ModelSums) => [
    `${sums.estimated > 0 ? 'about ' : ''}${formatCents(sums.cents)}`,
    ...[sums.calls, sums.input, sums.cacheRead, sums.cacheWrite, sums.output],
    witness,
  ];
  const rows = [...rowsOf(metered, cells('box')), ...rowsOf(reported, cells('task'))];
  if (toolCents > 0) rows.push([formatCents(toolCents), '', '', '', '', '', 'box', '(tools)']);
  if (rows.length === 0) return;
  const head = ['COST', 'CALLS', 'INPUT', 'CACHE READ', 'CACHE WRITE', 'OUTPUT', 'SAYS', 'MODEL'];
  printSection('Cost and tokens:', [head, ...rows]);
}

export function printPrograms({ id, record }: Task, { programs }: Review): void {
  const rows = rowsOf(programs, ({ count }) => [count]);
  if (rows.length > 0) printSection(`Programs started (boxlog log --task ${id} --type exec):`, rows);
  else if (record?.programs === false) print('', 'Programs started: not recorded, since it ran with --no-programs.');
}

export function printNetwork({ hosts, blocked }: Review): void {
  const reached = rowsOf(hosts, (sums) => [
    sums.connections,
    formatSize(sums.sentBytes),
    formatSize(sums.receivedBytes),
  ]);
  if (reached.length > 0) printSection('Hosts reached:', [['CONNECTIONS', 'SENT', 'RECEIVED', 'HOST'], ...reached]);
  const refused = rowsOf(blocked, ({ count }) => [count]);
  if (refused.length > 0) printSection('Blocked:', refused);
}

export function printChanges(id: string, changes: Change[], count: number): void {
  if (count === 0) {
    print('', 'Files changed: none.');
    return;
  }
  const rows = changes.slice(0, SHOWN_CHANGES).map(({ change, path }) => [change, path]);
  const more = count > rows.length ? [['', `and ${count - rows.length} more`]] : [];
  printSection(`Files changed (boxlog diff ${id}):`, [...rows, ...more]);
}

export function printWitnesses({ events, warnings }: Review): void {
  const listOf = (who: Witness) =>
    events.flatMap(({ type, witness, count }) => (witness === who ? `${count} ${type}` : []));
  print('', `Seen or done by the box: ${listOf('box').join(', ')}.`);
  print(`Only the task's word: ${listOf('task').join(', ') || 'nothing'}.`);
  print(...warnings.map((warning) => `Note: ${warning}`));
}
