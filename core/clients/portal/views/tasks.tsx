import { isLive, TASK_STATES } from '../../../../shared/events.ts';
import { pulse } from '../data/pulse.ts';
import { type Route, tasksLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatNumber, sum } from '../format.ts';
import { Empty, Loaded, PageHead, Tabs } from '../parts/basics.tsx';
import { TaskTable, useTasks } from '../parts/task-table.tsx';

const PAGE_TASKS = 50;

const TABS: [name: string, state: string | undefined, counts: readonly string[]][] = [
  ['All', undefined, TASK_STATES],
  ['Live', 'live', TASK_STATES.filter(isLive)],
  ['Waiting', 'waiting', ['waiting']],
  ['Done', 'done', ['done']],
  ['Failed', 'failed', ['failed']],
  ['Undone', 'undone', ['undone']],
];

export function TasksView({ query: { state, before } }: Pick<Route, 'query'>) {
  const { status } = useStore(pulse);
  // One more than a page tells whether there is another page.
  const found = useTasks({ state, before, last: PAGE_TASKS + 1 });
  const tabs = TABS.map(([name, tab, counts]) => ({
    name,
    href: tasksLink({ state: tab }),
    isOn: tab === state,
    count: status && formatNumber(sum(counts.map((counted) => status.tasks[counted] ?? 0))),
  }));
  return (
    <>
      <PageHead title="Tasks" lead="Every task in the log, newest first" />
      <Tabs label="States" tabs={tabs} />
      <div class="card">
        <Loaded from={found}>
          {(tasks) =>
            tasks.length > 0 ? (
              <TaskTable tasks={tasks.slice(-PAGE_TASKS)} />
            ) : (
              <Empty icon="tasks" title="No task here">
                Pick another state, or start a task with <code>sudo boxlog run -- COMMAND</code>
              </Empty>
            )
          }
        </Loaded>
      </div>
      <nav class="actions" aria-label="Pages">
        {before && (
          <a class="button" href={tasksLink({ state })}>
            Newest
          </a>
        )}
        {found.value && found.value.length > PAGE_TASKS && (
          <a class="button" href={tasksLink({ state, before: found.value[1]?.id })}>
            Older
          </a>
        )}
      </nav>
    </>
  );
}
