import { type Approval, isLive, TASK_STATES } from '../../../../shared/events.ts';
import { pulse } from '../data/pulse.ts';
import { tasksLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { counted, formatAge, formatNumber, sum } from '../format.ts';
import { Approvals } from '../parts/approvals.tsx';
import { Badge, Card, Empty, Loaded, PageHead, Stale } from '../parts/basics.tsx';
import { TaskTable, useTasks } from '../parts/task-table.tsx';
import { Activity } from './activity.tsx';
import { ChainBadge } from './log-health.tsx';

const LIVE_TASKS = 50;
const ENDED_TASKS = 5;

export function Overview({ pending }: { pending: Approval[] }) {
  const { status, me } = useStore(pulse);
  const live = useTasks({ state: 'live', sort: 'attention', last: LIVE_TASKS });
  const ended = useTasks({ state: 'ended', sort: 'ended', last: ENDED_TASKS });
  const liveCount = sum(TASK_STATES.filter(isLive).map((state) => status?.tasks[state] ?? 0));
  // A launcher is given no figures about the whole box, and zeros in their place would be false.
  const seesAll = me?.ownOnly === false;
  const scope = seesAll ? `${counted(status?.secretsScrubbed ?? 0, 'secret')} scrubbed` : 'only your own are shown';
  const lead = status && `${counted(liveCount, 'live task')} · ${scope} · core started ${formatAge(status.startedAt)}`;
  return (
    <>
      <PageHead title="Overview" lead={lead ?? 'Connecting…'}>
        {status?.isolated === false && <Badge tone="warn">No isolation</Badge>}
        {status && <ChainBadge chain={status.chain} />}
      </PageHead>
      <Approvals pending={pending} />
      <Stale error={ended.error} />
      {status && seesAll && <Activity status={status} />}
      <Card
        title="Live tasks"
        aside={
          liveCount > LIVE_TASKS && (
            <a href={tasksLink({ state: 'live', sort: 'attention' })}>All {formatNumber(liveCount)}</a>
          )
        }
      >
        <Loaded from={live}>
          {(tasks) =>
            tasks.length > 0 ? (
              <TaskTable tasks={tasks} />
            ) : (
              <Empty icon="tasks" title="No task is live">
                Start one with <code>sudo boxlog run -- sh -c 'boxlog step hello'</code>
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {ended.value?.length ? (
        <Card title="Ended tasks" aside={<a href={tasksLink({ sort: 'ended' })}>All tasks</a>}>
          <TaskTable tasks={ended.value} />
        </Card>
      ) : null}
    </>
  );
}
