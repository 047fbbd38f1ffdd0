import { REBUILD_ADVICE } from '../../../../shared/events/files.ts';
import type { EventOf, Task } from '../../../../shared/events.ts';
import { taskPath } from '../data/api.ts';
import { post } from '../data/pulse.ts';
import { taskLink } from '../data/route.ts';
import { counted, formatNumber } from '../format.ts';
import { announce, DialogButton } from '../parts/action.tsx';
import { Notice } from '../parts/basics.tsx';
import { Text } from '../parts/text.tsx';

const NAMED_CONFLICTS = 5;
const PATH_CHARS = 4096;

export function Path({ children }: { children: unknown }) {
  return (
    <Text limit={PATH_CHARS} isCode>
      {children}
    </Text>
  );
}

export function Folder({ task }: { task: Task }) {
  return (
    <code>
      <Path>{task.folder}</Path>
    </code>
  );
}

/** A failed task gets no `pending` event, so only a keep finds out whether it changed anything. */
export function mayKeep({ state, folder, keep }: Task, lastKeep: EventOf<'keep'> | undefined): boolean {
  if (!folder || (state !== 'done' && state !== 'failed')) return false;
  return keep === 'kept' ? Boolean(lastKeep?.left) : state === 'failed' || keep !== undefined;
}

export const conflictsOf = ({ conflicts }: EventOf<'keep'>): string[] => (Array.isArray(conflicts) ? conflicts : []);

/** Keeps the chosen paths or, with none, all that is not kept yet. */
export function KeepButton({ task, paths, onKept }: { task: Task; paths?: string[]; onKept?(): void }) {
  const keep = async (form: FormData): Promise<void> => {
    const request = { paths, merge: form.has('merge'), ignored: !form.has('unignored') };
    const { keep: result } = await post<Task>(taskPath(task.id, '/keep'), request);
    if (result !== 'kept') return announce('warn', 'Nothing was kept: there is a conflict.');
    announce('good', 'The changes are in the folder.');
    onKept?.();
  };
  const label = paths ? `Keep ${formatNumber(paths.length)} chosen` : task.keep === 'kept' ? 'Keep the rest' : 'Keep';
  return (
    <DialogButton label={label} kind="primary" title="Keep the changes?" confirm="Keep the changes" act={keep}>
      <p>
        {paths ? 'The chosen changes' : "All of the task's changes"} are written to <Folder task={task} />, or none if
        one of the same files has changed there. {paths && 'The other files, and any commits, can be kept later.'}
      </p>
      {task.state === 'failed' && <p>The task failed, so its work may be unfinished.</p>}
      <label class="option">
        <input type="checkbox" name="merge" /> Merge the files that have changed in the folder too
      </label>
      {!paths && (
        <label class="option">
          <input type="checkbox" name="unignored" /> Leave out what git ignores
        </label>
      )}
    </DialogButton>
  );
}

export function RebuildNotice({ lastKeep }: { lastKeep: EventOf<'keep'> | undefined }) {
  return lastKeep?.rebuild ? <Notice tone="warn">{REBUILD_ADVICE}</Notice> : null;
}

/** Stays for as long as the latest keep was a conflict. */
export function ConflictNotice({ task, lastKeep }: { task: Task; lastKeep: EventOf<'keep'> | undefined }) {
  if (task.state === 'undone' || lastKeep?.result !== 'conflict') return null;
  const conflicts = conflictsOf(lastKeep);
  const count = Number(lastKeep.count ?? conflicts.length);
  return (
    <Notice tone="warn">
      <strong>Conflict:</strong> the last keep changed nothing, because{' '}
      {conflicts[0] === '.' ? (
        <>
          <Folder task={task} /> is gone, or has another owner.
        </>
      ) : (
        <>
          {counted(count, 'file')} changed in the folder too:{' '}
          <Path>{conflicts.slice(0, NAMED_CONFLICTS).join(', ') + (count > NAMED_CONFLICTS ? ', …' : '')}</Path>. Merge
          them, or keep only the other <a href={taskLink(task.id, { tab: 'changes' })}>files</a>.
        </>
      )}
    </Notice>
  );
}
