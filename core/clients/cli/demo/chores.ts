/** What a pretend agent says, then the tool it reports, with its input and its output. */
type Move = [say: string, tool: string, input: object, output: string];

export interface Chore {
  title: string;
  moves: Move[];
  outcome: { ok: boolean; summary?: string; error?: string };
}

export const CHORES: Chore[] = [
  {
    title: 'Fix the failing date test',
    moves: [
      ['Running the tests to see the failure', 'Bash', { command: 'npm test' }, '211 passing, 1 failing'],
      ['Reading the parser', 'Read', { path: 'src/parse.ts' }, 'return new Date(year, month - 1, day);'],
      ['The parser assumes local time', 'Grep', { pattern: 'new Date\\(' }, '3 matches in 2 files'],
      ['Building the date in UTC instead', 'Edit', { path: 'src/parse.ts', line: 41 }, '1 line changed'],
      ['Checking in another time zone', 'Bash', { command: 'TZ=Pacific/Auckland npm test' }, '212 passing'],
    ],
    outcome: { ok: true, summary: 'Dates are parsed in UTC. All 212 tests pass.' },
  },
  {
    title: 'Upgrade the HTTP client',
    moves: [
      ['Reading the release notes', 'Read', { path: 'vendor/http/CHANGELOG.md' }, 'retry is now an object'],
      ['Listing the call sites', 'Grep', { pattern: 'retry:' }, '14 matches in 9 files'],
      ['Rewriting the retry options', 'Edit', { path: 'src/api/*.ts' }, '14 lines changed'],
      ['Running the type checker', 'Bash', { command: 'npx tsc' }, 'src/billing.ts(88): Cannot find name "Invoice"'],
    ],
    outcome: { ok: false, error: 'The build is broken on main, so the upgrade cannot be checked.' },
  },
  {
    title: 'Summarize the checkout incident',
    moves: [
      ['Collecting the alerts', 'Bash', { command: 'alerts list --since 6h' }, '37 alerts, the first at 02:14'],
      ['Matching them to deploys', 'Bash', { command: 'git log --since 6h' }, '02:09 Halve the connection pool'],
      ['Building a timeline', 'Write', { path: 'incident/timeline.md' }, '28 lines written'],
      ['Drafting the summary', 'Write', { path: 'incident/summary.md' }, '46 lines written'],
    ],
    outcome: { ok: true, summary: 'A smaller connection pool slowed checkout for 41 minutes. The draft is ready.' },
  },
  {
    title: 'Speed up the orders query',
    moves: [
      ['Reading the query plan', 'Bash', { command: 'psql -f explain.sql' }, 'Seq Scan on orders, 1840 ms'],
      ['No index covers the filter', 'Read', { path: 'db/schema.sql' }, 'CREATE INDEX ON orders (id);'],
      ['Writing a migration', 'Write', { path: 'db/0042_orders_index.sql' }, '2 lines written'],
      ['Measuring again', 'Bash', { command: 'psql -f explain.sql' }, 'Index Scan on orders, 6 ms'],
    ],
    outcome: { ok: true, summary: 'An index on customer and date takes the query from 1840 ms to 6 ms.' },
  },
];
