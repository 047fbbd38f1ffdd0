import type { EventOf, Task } from '../../../../shared/events.ts';
import type { Me } from '../../../../shared/people.ts';
import { type Admin, queryOf } from '../../admin.ts';
import { taskPath } from '../options.ts';
import { resolveTaskId } from '../task-id.ts';

/**
 * The task that `--continue` names. If an admin continues a launcher's task, its paths and hosts are dropped, since
 * they would now be opened with the admin's rights.
 */
export async function earlierTask(admin: Admin, given: string): Promise<Task> {
  const id = await resolveTaskId(admin, given);
  const [{ task }, [created], { roles }] = await Promise.all([
    admin.get<{ task: Task }>(taskPath(id, '?last=0')),
    admin.get<EventOf<'task.created'>[]>(`/api/log${queryOf({ task: id, type: 'task.created' })}`),
    admin.get<Me>('/api/me'),
  ]);
  return created?.launcher && roles.includes('admin') ? { ...task, mounts: [], toolchains: [], hosts: [] } : task;
}
