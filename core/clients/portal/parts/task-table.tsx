import { isLive, type Task } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { costLimitOf, latestOf } from '../../../../shared/task-standing.ts';
import { type Query, withQuery } from '../data/api.ts';
import { type Resource, useResource } from '../data/resource.ts';
import { taskLink } from '../data/route.ts';
import { nameOf } from '../data/viewer.ts';
import { formatAge, formatDay, formatDollars, formatTime } from '../format.ts';
import { Badge, Meter, TaskBadge } from './basics.tsx';
import { joinLines, Text } from './text.tsx';

/** A list that is sorted by size has each task's. */
type ListedTask = Task & { logBytes?: number };

export function useTasks(query: Query, options?: { version: unknown }): Resource<ListedTask[]> {
  return useResource(withQuery('tasks', { ...query, brief: 'true' }), options);
}

export function CostMeter({ task }: { task: Task }) {
  return <Meter label="Cost against budget" used={task.costCents} limit={costLimitOf(task)} format={formatDollars} />;
}

export function QuotaMeter({ task: { usage } }: { task: Task }) {
  if (!usage) return null;
  return <Meter label="Quota" used={usage.usedBytes} limit={usage.totalBytes} format={formatSize} />;
}

function TaskRow({ task }: { task: ListedTask }) {
  const latest = latestOf(task) ?? (isLive(task.state) ? 'No step yet' : 'No step');
  return (
    <tr>
      <td class="task">
        <div class="title">
          <a class="clip" href={taskLink(task.id)}>
            <Text>{task.title || task.id}</Text>
          </a>
          {task.state === 'done' && task.keep === 'pending' && <Badge tone="warn">changes to review</Badge>}
          {task.state === 'done' && task.keep === 'conflict' && <Badge tone="bad">conflict</Badge>}
          {task.state === 'undone' && task.error && <Badge tone="bad">failed</Badge>}
        </div>
        <div class="clip quiet">
          <Text>{typeof latest === 'string' ? joinLines(latest) : latest}</Text>
        </div>
      </td>
      <td class="asker">
        <div class="clip">
          <Text>{nameOf(task.who) ?? '–'}</Text>
        </div>
        <div class="clip mono quiet">
          <Text>{task.id}</Text>
        </div>
      </td>
      <td class="status">
        <TaskBadge task={task} />
      </td>
      <td class="cost">
        <CostMeter task={task} />
      </td>
      <td class="quota">
        {task.logBytes === undefined ? <QuotaMeter task={task} /> : `${formatSize(task.logBytes)} in the log`}
      </td>
      <td class="age quiet" title={`${formatDay(task.updatedAt)}, ${formatTime(task.updatedAt)}`}>
        {formatAge(task.updatedAt)}
      </td>
    </tr>
  );
}

export function TaskTable({ tasks }: { tasks: ListedTask[] }) {
  return (
    <table class="tasks">
      <thead>
        <tr>
          <th class="task">Task and latest step</th>
          <th class="asker">Asked by, and id</th>
          <th class="status">State</th>
          <th class="cost">Cost / budget</th>
          <th class="quota">Quota</th>
          <th class="age">Active</th>
        </tr>
      </thead>
      <tbody>
        {tasks.map((task) => (
          <TaskRow key={task.id} task={task} />
        ))}
      </tbody>
    </table>
  );
}
