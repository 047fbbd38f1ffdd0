import type { Approval, Task } from '../../../../shared/events.ts';
import { taskPath } from '../data/api.ts';
import { pulse } from '../data/pulse.ts';
import { useResource } from '../data/resource.ts';
import { go, type Route, seqOf, taskLink, tasksLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatDay, formatNumber, formatTime } from '../format.ts';
import { Approvals } from '../parts/approvals.tsx';
import { Empty, Loaded, Loading, Notice, PageHead, Problem, Stale, StateBadge, Tabs } from '../parts/basics.tsx';
import { Block, Text } from '../parts/text.tsx';
import { Timeline, TypeSelect } from '../parts/timeline.tsx';
import { TaskActions } from './task-actions.tsx';
import { Changes } from './task-changes.tsx';
import { TaskFacts, TaskUsage } from './task-usage.tsx';

const SUMMARY_CHARS = 1000;

function Output({ task }: { task: Task }) {
  // Printing logs nothing, so only the clock can tell that a live task's output may have changed.
  const { heardAt } = useStore(pulse);
  const printed = useResource<{ output: string }>(taskPath(task.id, '/output'), {
    version: task.usage ? heardAt : task.state,
  });
  return (
    <div class="card output">
      <Loaded from={printed}>
        {({ output }) =>
          output ? (
            <Block>{output}</Block>
          ) : (
            <Empty icon="file" title="Nothing printed">
              The end of what the worker prints shows here. It is kept outside the log.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

export function TaskView({ id, query, pending }: Pick<Route, 'query'> & { id: string; pending: Approval[] }) {
  const { value, error } = useResource<{ task: Task; eventCount: number }>(taskPath(id, '?last=0'));
  if (!value) {
    return (
      <>
        <PageHead title="Task" lead={<a href={tasksLink()}>All tasks</a>} />
        {error ? <Problem error={error} /> : <Loading />}
      </>
    );
  }
  const { task, eventCount } = value;
  const { tab, type, seq } = query;
  const tabs = [
    { name: 'Timeline', href: taskLink(id), isOn: tab === undefined, count: formatNumber(eventCount) },
    { name: 'Changes', href: taskLink(id, { tab: 'changes' }), isOn: tab === 'changes' },
    { name: 'Output', href: taskLink(id, { tab: 'output' }), isOn: tab === 'output' },
  ];
  const lead = (
    <>
      <StateBadge state={task.state} />
      <span class="mono">
        <Text>{id}</Text>
      </span>
      <span>
        Created {formatDay(task.createdAt)}, {formatTime(task.createdAt)}
      </span>
    </>
  );
  return (
    <>
      <PageHead title={String(task.title || id)} lead={lead}>
        <TaskActions task={task} />
      </PageHead>
      <Stale error={error} />
      <Problem error={task.error && `Failed: ${task.error}`} />
      {task.state === 'done' && task.summary && (
        <Notice tone="good">
          <strong>Summary:</strong> <Text limit={SUMMARY_CHARS}>{task.summary}</Text>
        </Notice>
      )}
      <Approvals pending={pending.filter((approval) => approval.task === id)} tasks={[task]} />
      <div class="task-body">
        <div class="panes">
          <Tabs label="Parts of the task" tabs={tabs} />
          {tab === 'changes' && <Changes task={task} />}
          {tab === 'output' && <Output task={task} />}
          {tab !== 'changes' && tab !== 'output' && (
            <Timeline
              filter={{ task: id, type }}
              target={seqOf(seq)}
              showTask={false}
              linkTo={(seq) => taskLink(id, { type, seq })}
            >
              <TypeSelect type={type} onPick={(picked) => go(taskLink(id, { type: picked }))} />
              <a class="button" href={taskLink(id, { type, seq: 'start' })}>
                Go to start
              </a>
            </Timeline>
          )}
        </div>
        <div class="side">
          <TaskUsage task={task} />
          <TaskFacts task={task} />
        </div>
      </div>
    </>
  );
}
