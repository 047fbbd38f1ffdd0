import type { Task } from '../../../../shared/events.ts';
import type { Places } from '../../../../shared/spec.ts';
import type { Admin } from '../../admin.ts';
import { taskPath } from '../options.ts';
import { resolveTaskId } from '../task-id.ts';

/** The task that `--continue` names, with the paths and hosts that this caller's follow-up gets from it. */
export async function earlierTask(admin: Admin, given: string): Promise<Task> {
  const id = await resolveTaskId(admin, given);
  const [{ task }, places] = await Promise.all([
    admin.get<{ task: Task }>(taskPath(id, '?last=0')),
    admin.get<Places>(taskPath(id, '/places')),
  ]);
  return { ...task, ...places };
}
