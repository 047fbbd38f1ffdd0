import { type EventOf, isLive, type Task, type Usage } from '../../../../shared/events.ts';
import { MIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { download, taskPath } from '../data/api.ts';
import { post } from '../data/pulse.ts';
import { useViewer } from '../data/viewer.ts';
import { ActionButton, announce, DialogButton } from '../parts/action.tsx';
import { Folder, KeepButton, mayKeep } from './task-keep.tsx';

function RaiseQuota({ id, usage }: { id: string; usage: Usage }) {
  const raise = async (form: FormData): Promise<void> => {
    const totalBytes = Math.round(Number(form.get('total')) * MIB);
    const least = Math.max(usage.totalBytes, usage.usedBytes);
    if (totalBytes <= least) throw new Error(`That would not raise it. Give more than ${formatSize(least)}.`);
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
          defaultValue={String(Math.ceil((2 * Math.max(usage.totalBytes, usage.usedBytes)) / MIB))}
        />
      </label>
    </DialogButton>
  );
}

/** What the viewer may do to a task in its present state. */
export function TaskActions({ task, lastKeep }: { task: Task; lastKeep?: EventOf<'keep'> }) {
  const { id, state, usage, keep } = task;
  const { has, controls } = useViewer();
  const cancel = () => post(taskPath(id, '/finish'), { ok: false, error: 'The task was cancelled.' });
  return (
    <>
      <ActionButton act={() => download(taskPath(id, '/export'), `${id}.export.json`)}>Export</ActionButton>
      {usage && has('admin') && <RaiseQuota id={id} usage={usage} />}
      {controls(task) && mayKeep(task, lastKeep) && <KeepButton task={task} />}
      {controls(task) && isLive(state) && (
        <DialogButton label="Cancel" kind="danger" title="Cancel this task?" confirm="Cancel the task" act={cancel}>
          <p>Its worker is stopped, its pending approvals are denied, and it ends as failed. It cannot be resumed.</p>
        </DialogButton>
      )}
      {controls(task) && state !== 'undone' && (
        <DialogButton
          label="Undo"
          kind="danger"
          title="Undo this task?"
          confirm="Undo the task"
          act={() => post(taskPath(id, '/undo'))}
        >
          <p>
            {isLive(state) && 'It is stopped. '}
            {keep === 'kept' || keep === 'conflict' ? (
              <>
                Any files that were kept in <Folder task={task} /> are restored.
              </>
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
