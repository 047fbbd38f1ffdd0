// What `boxlog run` says besides the worker's own output. It all goes to standard error.

import { existsSync } from 'node:fs';
import type { Status } from '../../../../shared/admin.ts';
import { DNS_LOOKUPS } from '../../../../shared/events/observed.ts';
import type { EventOf, Task } from '../../../../shared/events.ts';
import type { Leavings } from '../../../../shared/link/attach.ts';
import type { Review } from '../../../../shared/review.ts';
import { formatCents } from '../../../../shared/text.ts';
import { type Admin, queryOf } from '../../admin.ts';
import { changesNotice } from '../file-notices.ts';
import { taskPath } from '../options.ts';
import { warn } from '../output.ts';
import { missingHints } from '../toolchains/missing.ts';
import { adviceOnHost } from './host-advice.ts';

const SHOWN_HOSTS = 20;

/** A core that was already running keeps the settings that it started with. */
export function warnUnconfined(): void {
  warn('The core was started with --no-isolation, so this task is not confined. To change that: boxlog stop');
}

/** The task chose the word, and a person may paste the flag into a shell. */
const flagValue = (word: string): string => (/^[\w.:-]+$/.test(word) ? word : `'${word.replace(/[^\w.:[\]-]/g, '?')}'`);

function adviceOn(host: string, { hosts }: Task, boxPort: number): string {
  if (host === DNS_LOOKUPS) return 'A program looked up a name that is not listed. To list one, add: --host NAME';
  const [, refused] = / \[(.*)\]$/.exec(host) ?? [];
  if (refused !== undefined) {
    const isTool = !['route', 'query', 'body'].includes(refused);
    return isTool
      ? `To allow it, add: --model-tool ${flagValue(refused)}`
      : 'A model upstream passes only calls to a model.';
  }
  return adviceOnHost(host, `--host ${flagValue(host)}`, hosts, boxPort);
}

async function printBlocked(admin: Admin, ended: Task): Promise<void> {
  const task = ended.id;
  const events = await admin.get<EventOf<'net.blocked'>[]>(`/api/log${queryOf({ task, type: 'net.blocked' })}`);
  const hosts = [...new Set(events.map(({ host }) => host))];
  if (hosts.length === 0) return;
  const { url } = await admin.get<Status>('/api/status');
  const boxPort = url ? Number(new URL(url).port || 80) : 0;
  for (const host of hosts.slice(0, SHOWN_HOSTS)) warn(`Blocked ${host}. ${adviceOn(host, ended, boxPort)}`);
  if (hosts.length > SHOWN_HOSTS)
    warn(`For ${hosts.length - SHOWN_HOSTS} more: boxlog log --task ${task} --type net.blocked`);
}

/**
 * Warnings about what the task's record lacks or overstates. The review reads all of the task's lines, so it is asked
 * for only if the task has a cost or a note.
 */
async function recordWarnings(admin: Admin, { id, costCents }: Task, hasNotes: boolean): Promise<string[]> {
  return costCents > 0 || hasNotes ? (await admin.get<Review>(taskPath(id, '/review'))).warnings : [];
}

/** Says how the task ended, and what to do next. */
export async function printEnding(admin: Admin, task: Task, leavings: Leavings, argv: string[]): Promise<void> {
  const { id, state, error, costCents } = task;
  const [changes, warnings] = await Promise.all([
    leavings.mayHaveChanges ? changesNotice(admin, task) : [],
    recordWarnings(admin, task, leavings.hasNotes),
    leavings.hasBlocked && printBlocked(admin, task),
  ]);
  const cost = costCents > 0 ? `, at a cost of ${formatCents(costCents)}` : '';
  warn(
    state === 'done'
      ? `Task ${id} is done${cost}. See it with: boxlog show ${id}`
      : `Task ${id} ${state === 'failed' ? 'failed' : 'was undone'}${cost}${error ? `: ${error}` : '.'}`,
  );
  for (const line of [...warnings, ...changes]) warn(line);
  const unseen = argv.slice(1).find((word) => error?.includes(word) && /[./]\w/.test(word) && existsSync(word));
  if (unseen && task.worker === 'command' && !task.folder) {
    warn(`A task sees none of your files unless you share them. For ${unseen}, add --folder . or --mount PATH.`);
  } else {
    for (const hint of missingHints(task)) warn(hint);
  }
}
