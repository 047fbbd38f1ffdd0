import { type Approval, type EventOf, isLive, type Task } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { describeWho } from '../../../../shared/text.ts';
import { taskPath, withQuery } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { type Route, taskLink, tasksLink } from '../data/route.ts';
import { formatDay, formatNumber, formatTime } from '../format.ts';
import { Approvals } from '../parts/approvals.tsx';
import { Loading, Notice, PageHead, Problem, Stale, Tabs, TaskBadge } from '../parts/basics.tsx';
import { Prose, Text } from '../parts/text.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { TaskActions } from './task-actions.tsx';
import { Changes } from './task-changes.tsx';
import { ConflictNotice, RebuildNotice } from './task-keep.tsx';
import { Output } from './task-output.tsx';
import { TaskReview } from './task-review.tsx';
import { StoryView } from './task-story.tsx';
import { TaskFacts, TaskUsage } from './task-usage.tsx';

const OUTCOME_CHARS = 16 * KIB;
/** How many of the latest keeps are loaded, so that a file's conflict stays marked while other files are kept. */
const REMEMBERED_KEEPS = 20;
const TABS = { story: 'Story', timeline: 'Timeline', changes: 'Changes', output: 'Output' };

type Props = Pick<Route, 'query'> & { pending: Approval[] };

/** A link to a line, or with a filter, leads to the timeline. */
function tabOf({ tab = '', seq, type, q, since, until }: Route['query']): keyof typeof TABS {
  if (Object.hasOwn(TABS, tab)) return tab as keyof typeof TABS;
  return seq || type || q || since || until ? 'timeline' : 'story';
}

/** The task's latest events of a type, and the very last. */
function useLatest<Type extends 'keep' | 'task.state'>(id: string, type: Type, version: string, last = 1) {
  const { value, error } = useResource<EventOf<Type>[]>(withQuery('log', { task: id, type, last }), { version });
  return { events: value ?? [], event: value?.at(-1), error };
}

function Lead({ task, end, keeps }: { task: Task; end?: EventOf<'task.state'>; keeps: EventOf<'keep'>[] }) {
  const lastKeep = keeps.findLast(({ result }) => result !== 'conflict');
  const started = `${formatDay(task.createdAt)}, ${formatTime(task.createdAt)}`;
  const deeds = [
    `Started ${started} ${describeWho(task.who) ?? ''}`,
    lastKeep?.result === 'kept' && `${lastKeep.left ? 'Partly kept' : 'Kept'} ${describeWho(lastKeep.who) ?? ''}`,
    end?.who && !isLive(end.state) && `${end.state === 'undone' ? 'Undone' : 'Ended'} ${describeWho(end.who)}`,
  ];
  return (
    <>
      <TaskBadge task={task} />
      <span class="mono">
        <Text>{task.id}</Text>
      </span>
      {deeds.map((deed) => deed && <Text key={deed}>{deed.trim()}</Text>)}
    </>
  );
}

function Outcome({ task: { state, error, summary } }: { task: Task }) {
  const text = error || (state === 'done' && summary);
  if (!text) return null;
  return (
    <Notice tone={error ? 'bad' : 'good'}>
      <strong>{error ? 'Failed:' : 'Summary:'}</strong> <Prose limit={OUTCOME_CHARS}>{text}</Prose>
    </Notice>
  );
}

function TaskPage({
  task,
  eventCount,
  query,
  pending,
  error,
}: Props & { task: Task; eventCount: number; error?: string }) {
  const { id, state } = task;
  const end = useLatest(id, 'task.state', state);
  const stage = isLive(state) ? 'live' : String(eventCount);
  const keep = useLatest(id, 'keep', stage, REMEMBERED_KEEPS);
  const tab = tabOf(query);
  const tabs = Object.entries(TABS).map(([key, name]) => ({
    name,
    href: taskLink(id, { tab: key === 'story' ? undefined : key }),
    isOn: key === tab,
    count: key === 'timeline' ? formatNumber(eventCount) : undefined,
  }));
  return (
    <>
      <PageHead title={String(task.title || id)} lead={<Lead task={task} end={end.event} keeps={keep.events} />}>
        <TaskActions task={task} lastKeep={keep.event} />
      </PageHead>
      <Stale error={error ?? end.error ?? keep.error} />
      <ConflictNotice task={task} lastKeep={keep.event} />
      <RebuildNotice lastKeep={keep.event} />
      <Approvals pending={pending.filter((approval) => approval.task === id)} />
      <Tabs label="Parts of the task" tabs={tabs} />
      {(tab === 'story' || task.error) && <Outcome task={task} />}
      <div class="task-body" data-tab={tab}>
        {tab === 'timeline' && <Timeline query={query} task={id} link={(chosen) => taskLink(id, { tab, ...chosen })} />}
        {tab === 'changes' && <Changes task={task} keeps={keep.events} stage={stage} />}
        {tab === 'output' && <Output task={task} endedAt={isLive(state) ? undefined : end.event?.at} />}
        {tab === 'story' && (
          <StoryView task={task} turn={query.turn} eventCount={eventCount}>
            <TaskReview task={task} eventCount={eventCount} />
            <TaskUsage task={task} />
            <TaskFacts task={task} />
          </StoryView>
        )}
      </div>
    </>
  );
}

export function TaskView({ id, ...props }: Props & { id: string }) {
  const { value, error } = useResource<{ task: Task; eventCount: number }>(taskPath(id, '?last=0'));
  if (value) return <TaskPage {...value} {...props} error={error} />;
  return (
    <>
      <PageHead title="Task" lead={<a href={tasksLink()}>All tasks</a>} />
      {error ? <Problem error={error} /> : <Loading />}
    </>
  );
}
