import type { Command } from 'commander';
import type { Task } from '../../../shared/events.ts';
import { type Admin, queryOf } from '../admin.ts';
import { adminOf } from './options.ts';

const WHOLE_ID = /^t[a-z0-9]{10}$/;
const NAMED_MATCHES = 5;
/** The ids that these commands take are of approvals or of other boxes' tasks, so they are not looked up. */
const OTHER_IDS = ['approve', 'deny', 'search'];

/** The id of the task that a person means by a whole id, the start of one, or `last`. */
export async function resolveTaskId(admin: Admin, given: string): Promise<string> {
  if (WHOLE_ID.test(given)) return given;
  const query = given === 'last' ? { last: 1 } : { prefix: given, last: NAMED_MATCHES };
  const ids = (await admin.get<Task[]>(`/api/tasks${queryOf({ ...query, brief: 'true' })}`)).map(({ id }) => id);
  if (ids.length === 0 && given === 'last')
    throw new Error('There is no task yet. Start one with: boxlog run -- COMMAND');
  // With no match, the command's own request says so.
  if (ids.length <= 1 || ids.includes(given)) return ids.length === 1 ? (ids[0] as string) : given;
  throw new Error(`More than one task starts with ${given}, such as ${ids.join(', ')}. Give more of the id.`);
}

/** Puts whole ids in place of the short ones in a command's `id` argument and its `--task`. */
export async function resolveTaskIds(command: Command): Promise<void> {
  if (OTHER_IDS.includes(command.name())) return;
  const at = command.registeredArguments.findIndex((argument) => argument.name() === 'id');
  const [id, task] = [command.processedArgs[at], command.opts().task];
  if (id !== undefined) command.processedArgs[at] = await resolveTaskId(adminOf(command), id);
  if (task !== undefined) command.setOptionValue('task', await resolveTaskId(adminOf(command), task));
}
