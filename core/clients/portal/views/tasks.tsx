import type { Status } from '../../../../shared/admin.ts';
import { isLive, TASK_STATES } from '../../../../shared/events.ts';
import type { TaskFilter, TaskSort } from '../../../../shared/history.ts';
import type { Query } from '../data/api.ts';
import { pulse } from '../data/pulse.ts';
import { go, logLink, type Route, tasksLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatNumber, sum } from '../format.ts';
import { Empty, Loaded, PageHead, Tabs } from '../parts/basics.tsx';
import { SearchBox } from '../parts/search.tsx';
import { TaskTable, useTasks } from '../parts/task-table.tsx';
import { Text } from '../parts/text.tsx';

const PAGE_TASKS = 50;

const TABS: [name: string, state: TaskFilter | undefined, counts: readonly string[]][] = [
  ['All', undefined, TASK_STATES],
  ['Live', 'live', TASK_STATES.filter(isLive)],
  ['Waiting', 'waiting', ['waiting']],
  ['Done', 'done', ['done']],
  ['Failed', 'unsuccessful', ['unsuccessful']],
  ['Undone', 'undone', ['undone']],
];

const ORDERS: Record<TaskSort | '', string> = {
  '': 'Newest first',
  attention: 'Needs attention',
  updated: 'Last active',
  ended: 'Last ended',
  cost: 'Costliest',
  quota: 'Largest in the log',
};

function countOf({ tasks, unsuccessful }: Status, labels: readonly string[]): string {
  return formatNumber(sum(labels.map((label) => (label === 'unsuccessful' ? unsuccessful : (tasks[label] ?? 0)))));
}

export function TasksView({ query }: Pick<Route, 'query'>) {
  const { status } = useStore(pulse);
  const { state, q, person, sort, before, skip } = query;
  const linkWith = (changes: Query = {}): string => tasksLink({ state, q, person, sort, ...changes });
  const isNarrowed = Boolean(q || person);

  // One more than a page tells whether there is another page.
  const found = useTasks({ state, q, person, sort, before, skip, last: PAGE_TASKS + 1 });
  const tasks = (sort ? found.value : found.value?.toReversed()) ?? [];
  const next = sort ? { skip: Number(skip ?? 0) + PAGE_TASKS } : { before: tasks[PAGE_TASKS - 1]?.id };
  const tabs = TABS.map(([name, tab, counts]) => ({
    name,
    href: linkWith({ state: tab }),
    isOn: tab === state,
    count: status && !isNarrowed ? countOf(status, counts) : undefined,
  }));
  const lead = person && (
    <>
      <span>
        Asked for by <Text>{person}</Text>
      </span>
      <a href={linkWith({ person: undefined })}>Show everyone's</a>
    </>
  );
  return (
    <>
      <PageHead title="Tasks" lead={lead} />
      <Tabs label="States" tabs={tabs} />
      <div class="card">
        <div class="toolbar">
          <SearchBox label="Search tasks" value={q} onSearch={(text) => go(linkWith({ q: text }))} />
          <select
            aria-label="Order"
            value={sort ?? ''}
            onChange={({ currentTarget }) => go(linkWith({ sort: currentTarget.value }))}
          >
            {Object.entries(ORDERS).map(([value, name]) => (
              <option key={value} value={value}>
                {name}
              </option>
            ))}
          </select>
        </div>
        <Loaded from={found}>
          {() => (tasks.length > 0 ? <TaskTable tasks={tasks.slice(0, PAGE_TASKS)} /> : <NoTask q={q} />)}
        </Loaded>
      </div>
      <nav class="actions" aria-label="Pages">
        {(before || skip) && (
          <a class="button" href={linkWith()}>
            First page
          </a>
        )}
        {tasks.length > PAGE_TASKS && (
          <a class="button" href={linkWith(next)}>
            Next page
          </a>
        )}
      </nav>
    </>
  );
}

function NoTask({ q }: { q?: string }) {
  return q ? (
    <Empty icon="search" title="No task matches">
      This looks in titles, prompts, commands, folders and outcomes. For all that tasks did,{' '}
      <a href={logLink({ q })}>search the log</a>.
    </Empty>
  ) : (
    <Empty icon="tasks" title="No task here">
      Pick another state, or start a task with <code>sudo boxlog run -- COMMAND</code>
    </Empty>
  );
}
