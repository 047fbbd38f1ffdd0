import { isLive, type Task, type Usage } from '../../../../shared/events.ts';
import { MIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { taskPath } from '../data/api.ts';
import { post } from '../data/pulse.ts';
import { announce, DialogButton } from '../parts/action.tsx';
import { Text } from '../parts/text.tsx';

const PATH_CHARS = 4096;

function RaiseQuota({ id, usage }: { id: string; usage: Usage }) {
  const raise = async (form: FormData): Promise<void> => {
    const totalBytes = Math.round(Number(form.get('total')) * MIB);
    await post(taskPath(id, '/quota'), { totalBytes });
    announce('good', `The task's total is now ${formatSize(totalBytes)}.`);
  };
  return (
    <DialogButton label="Raise quota" title="Raise the quota" confirm="Set the total" act={raise}>
      <p>
        The task has used {formatSize(usage.usedBytes)} of {formatSize(usage.totalBytes)}. A new total applies at once,
        and lasts across restarts.
      </p>
      <label>
        New total, in MiB
        <input
          name="total"
          type="number"
          required
          min="0.01"
          step="any"
          defaultValue={String(Math.ceil((2 * usage.totalBytes) / MIB))}
        />
      </label>
    </DialogButton>
  );
}

/** A failed task gets no `pending` event, so only a keep finds out whether it changed anything. */
const mayKeep = ({ state, folder, keep }: Task): boolean =>
  state === 'done' ? keep === 'pending' || keep === 'conflict' : state === 'failed' && !!folder && keep !== 'kept';

/** What an admin can do to a task in its present state. */
export function TaskActions({ task }: { task: Task }) {
  const { id, state, usage, keep } = task;
  const folder = (
    <code>
      <Text limit={PATH_CHARS}>{task.folder}</Text>
    </code>
  );
  const cancel = () => post(taskPath(id, '/finish'), { ok: false, error: 'The task was cancelled.' });
  const keepChanges = async (): Promise<void> => {
    const kept = await post<Task>(taskPath(id, '/keep'));
    if (kept.keep === 'kept') announce('good', 'The changes are in the folder.');
    else announce('warn', 'Nothing was kept: the same files have changed in the folder. The timeline names them.');
  };
  return (
    <>
      {usage && <RaiseQuota id={id} usage={usage} />}
      {mayKeep(task) && (
        <DialogButton
          label="Keep"
          kind="primary"
          title="Keep the changes?"
          confirm="Keep the changes"
          act={keepChanges}
        >
          <p>All of the task's changes are written to {folder}, or none if one of the same files has changed there.</p>
          {state === 'failed' && <p>The task failed, so its work may be unfinished.</p>}
        </DialogButton>
      )}
      {isLive(state) && (
        <DialogButton label="Cancel" kind="danger" title="Cancel this task?" confirm="Cancel the task" act={cancel}>
          <p>Its worker is stopped, its pending approvals are denied, and it ends as failed. It cannot be resumed.</p>
        </DialogButton>
      )}
      {state !== 'undone' && (
        <DialogButton
          label="Undo"
          kind="danger"
          title="Undo this task?"
          confirm="Undo the task"
          act={() => post(taskPath(id, '/undo'))}
        >
          <p>
            {isLive(state) && 'It is stopped. '}
            {keep === 'kept' ? (
              <>The files it changed in {folder} are restored.</>
            ) : (
              'Its changes to files are taken out.'
            )}{' '}
            Its events stay in the log, and what its calls did stays done. This is final.
          </p>
        </DialogButton>
      )}
    </>
  );
}
