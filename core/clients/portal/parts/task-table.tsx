import type { Task } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { withQuery } from '../data/api.ts';
import { type Resource, useResource } from '../data/resource.ts';
import { taskLink } from '../data/route.ts';
import { formatAge, formatDollars } from '../format.ts';
import { Badge, Meter, StateBadge } from './basics.tsx';
import { Text } from './text.tsx';

export function useTasks(query: { state?: string; before?: string; last: number }): Resource<Task[]> {
  return useResource(withQuery('tasks', { ...query, brief: 'true' }));
}

export function CostMeter({ task }: { task: Task }) {
  return <Meter label="Cost against budget" used={task.costCents} limit={task.budgetCents} format={formatDollars} />;
}

export function QuotaMeter({ task: { usage } }: { task: Task }) {
  if (!usage) return null;
  return <Meter label="Quota" used={usage.usedBytes} limit={usage.totalBytes} format={formatSize} />;
}

function TaskRow({ task }: { task: Task }) {
  return (
    <tr>
      <td class="task">
        <div class="title">
          <a class="clip" href={taskLink(task.id)}>
            <Text>{task.title || task.id}</Text>
          </a>
          {task.state === 'done' && task.keep === 'pending' && <Badge tone="warn">changes to review</Badge>}
          {task.state === 'done' && task.keep === 'conflict' && <Badge tone="bad">conflict</Badge>}
        </div>
        <div class="clip quiet">
          <Text>{task.error ?? task.summary ?? task.step ?? 'No step yet'}</Text>
        </div>
      </td>
      <td class="id mono quiet clip">
        <Text>{task.id}</Text>
      </td>
      <td class="status">
        <StateBadge state={task.state} />
      </td>
      <td class="cost">
        <CostMeter task={task} />
      </td>
      <td class="quota">
        <QuotaMeter task={task} />
      </td>
      <td class="age quiet" title={task.updatedAt}>
        {formatAge(task.updatedAt)}
      </td>
    </tr>
  );
}

/** Takes tasks as the API lists them, and shows the newest first. */
export function TaskTable({ tasks }: { tasks: Task[] }) {
  return (
    <table class="tasks">
      <thead>
        <tr>
          <th class="task">Task and latest step</th>
          <th class="id">Id</th>
          <th class="status">State</th>
          <th class="cost">Cost / budget</th>
          <th class="quota">Quota</th>
          <th class="age">Active</th>
        </tr>
      </thead>
      <tbody>
        {tasks.toReversed().map((task) => (
          <TaskRow key={task.id} task={task} />
        ))}
      </tbody>
    </table>
  );
}
