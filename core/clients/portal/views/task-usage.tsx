import type { Share, UsageReport } from '../../../../shared/admin.ts';
import type { Task } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatWords } from '../../../../shared/text.ts';
import { taskPath } from '../data/api.ts';
import { pulse } from '../data/pulse.ts';
import { useResource } from '../data/resource.ts';
import { taskLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatDuration, formatNumber, sum } from '../format.ts';
import { Badge, Bar, Card, Facts, Loaded } from '../parts/basics.tsx';
import { When } from '../parts/event-row.tsx';
import { CostMeter, QuotaMeter } from '../parts/task-table.tsx';
import { Text } from '../parts/text.tsx';

const MOST_SHARES = 6;
const MOST_LARGEST = 3;

function Shares({ title, shares, totalBytes }: { title: string; shares: Share[]; totalBytes: number }) {
  if (shares.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <ul class="shares">
        {shares.slice(0, MOST_SHARES).map(({ name, events, calls = events, bytes }) => (
          <li key={name}>
            <span class="clip">
              <Text>{name}</Text> <span class="quiet">× {formatNumber(calls)}</span>
            </span>
            <Bar share={bytes / totalBytes} />
            <span>{formatSize(bytes)}</span>
          </li>
        ))}
      </ul>
    </>
  );
}

function Report({ id, report: { byType, byTool, largest, refused } }: { id: string; report: UsageReport }) {
  const totalBytes = sum(byType.map(({ bytes }) => bytes));
  return (
    <>
      <p class="refusals">
        {Object.entries(refused).map(([code, count]) => (
          <Badge key={code} tone="bad">
            {formatNumber(count)} refused: <Text>{code.replaceAll('_', ' ')}</Text>
          </Badge>
        ))}
      </p>
      <Shares title={`${formatSize(totalBytes)} in the log, by type`} shares={byType} totalBytes={totalBytes} />
      <Shares title="By tool" shares={byTool} totalBytes={totalBytes} />
      <h3>Largest events</h3>
      <ul class="shares">
        {largest.slice(0, MOST_LARGEST).map(({ seq, type, bytes }) => (
          <li key={seq}>
            <span class="clip">
              <Text>{type}</Text>
            </span>
            <a href={taskLink(id, { seq })}>seq {seq}</a>
            <span>{formatSize(bytes)}</span>
          </li>
        ))}
      </ul>
    </>
  );
}

/** When the core last started, if it did so during the life of this task, which is live or ended at `endedAt`. */
export function useRestart({ usage, createdAt }: Task, endedAt = ''): string | undefined {
  const startedAt = useStore(pulse).status?.startedAt;
  return startedAt && createdAt < startedAt && (usage || startedAt < endedAt) ? startedAt : undefined;
}

export function TaskUsage({ task }: { task: Task }) {
  // The core reads all the task's lines for this, so other tasks' events are no reason to ask again.
  const { status } = useStore(pulse);
  const version = JSON.stringify([task.updatedAt, task.usage && status?.refused]);
  const restartedAt = useRestart(task);
  const report = useResource<UsageReport>(taskPath(task.id, '/usage'), { version });
  return (
    <Card title="Usage">
      <div class="body">
        <Facts of={{ Cost: <CostMeter task={task} />, Quota: task.usage && <QuotaMeter task={task} /> }} />
        {restartedAt && (
          <p class="quiet aside">
            The quota counts from <When at={restartedAt} />, when the core started again.
          </p>
        )}
        <Loaded from={report}>{(value) => <Report id={task.id} report={value} />}</Loaded>
      </div>
    </Card>
  );
}

function shown(value: string | string[] | undefined) {
  const text = [value ?? []].flat().join(', ');
  return text && <Text isCode>{text}</Text>;
}

export function TaskFacts({ task }: { task: Task }) {
  return (
    <Card title="Details">
      <div class="body">
        <Facts
          of={{
            Worker: shown(task.worker),
            Command: task.command && (
              <span class="mono">
                <Text isCode>{formatWords(task.command)}</Text>
              </span>
            ),
            Source: shown(task.source),
            User: shown(task.user),
            Workspace: shown(task.workspace),
            Folder: shown(task.folder),
            Changes: shown(task.keep),
            Tools: shown(task.tools) || 'none',
            Hosts: shown(task.hosts) || 'none',
            Upstreams: shown(task.upstreams),
            Timeout: task.timeoutSeconds && formatDuration(task.timeoutSeconds * 1000),
          }}
        />
      </div>
    </Card>
  );
}
