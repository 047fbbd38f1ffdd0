import { type Command, Option } from 'commander';
import { COST_GROUPS, type CostGroup, type CostRow } from '../../../../shared/history.ts';
import { queryOf } from '../../admin.ts';
import { csvLine } from '../csv.ts';
import { type TimeRange, withTimeRange } from '../history.ts';
import { adminOf, dataCommand, type JsonOption } from '../options.ts';
import { print, printTable, report } from '../output.ts';

const BAR_COLUMNS = 24;
const EIGHTHS = ['', '▏', '▎', '▍', '▌', '▋', '▊', '▉'];

/** A bar is at least an eighth of a column wide, so that even the smallest share shows. */
function bar(share: number): string {
  const eighths = Math.max(1, Math.round(share * BAR_COLUMNS * 8));
  return '█'.repeat(Math.floor(eighths / 8)) + EIGHTHS[eighths % 8];
}

function printChart(by: CostGroup, rows: CostRow[]): void {
  const most = rows.reduce((largest, { cents }) => Math.max(largest, cents), 0);
  const total = rows.reduce((sum, { cents }) => sum + cents, 0);
  // The same digits in every row, so that the points line up.
  const digits = rows.every(({ cents }) => Number.isInteger(cents)) ? 2 : 4;
  const dollars = (cents: number): string => `$${(cents / 100).toFixed(digits)}`;
  const amount = (cents: number): string => dollars(cents).padStart(dollars(total).length);
  printTable([
    [by === 'day' ? 'DAY (UTC)' : by.toUpperCase(), 'COST', ''],
    ...rows.map(({ key, cents }) => [key, amount(cents), bar(cents / most)]),
    ['Total', amount(total), ''],
  ]);
}

async function cost(options: JsonOption & TimeRange & { by: CostGroup; csv?: boolean }, command: Command) {
  const { by, since, until } = options;
  const rows = await adminOf(command).get<CostRow[]>(`/api/cost${queryOf({ by, since, until })}`);
  report(options, rows, () => {
    if (options.csv) for (const { key, cents } of [{ key: by, cents: 'cents' }, ...rows]) print(csvLine([key, cents]));
    else if (rows.length === 0) print(`Nothing was spent${since || until ? ' in that time' : ' yet'}.`);
    else printChart(by, rows);
  });
}

export function register(program: Command): void {
  withTimeRange(dataCommand(program, 'cost', 'what was spent, by day, model, task, person or tool'))
    .addOption(new Option('--by <group>', 'what to sum by').choices(COST_GROUPS).default('day'))
    .addOption(new Option('--csv', 'print CSV, in cents').conflicts('json'))
    .action(cost);
}
