import { useMemo, useState } from 'preact/hooks';
import { type EventOf, isLive, type Summary, type Task } from '../../../../shared/events.ts';
import type { Review } from '../../../../shared/review.ts';
import { download, taskPath } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { useViewer } from '../data/viewer.ts';
import { counted, formatNumber } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import { Empty, Loaded, Notice, Problem } from '../parts/basics.tsx';
import { Commits } from './task-commits.tsx';
import { ChangeBadge, Files, IgnoredFolders, type Listing, useFileList } from './task-files.tsx';
import { conflictsOf, KeepButton, mayKeep, Path } from './task-keep.tsx';

/** With more files than this, the page opens on their names alone. */
const EXPANDED_FILES = 10;

interface Props {
  task: Task;
  /** Its latest `keep` events, oldest first. */
  keeps: EventOf<'keep'>[];
  /** Changes with each keep and undo. */
  stage: string;
}

/** The log still names the changes of a task whose files are gone. */
function LoggedChanges({ id }: { id: string }) {
  return (
    <Loaded from={useResource<Review>(taskPath(id, '/review'), { version: 'once' })}>
      {({ files }) =>
        files && (
          <ul aria-label="Changes on record">
            <li class="rest">The log has a record of {counted(files.count, 'change')}.</li>
            {files.changes.map(({ path, change }) => (
              <li key={path} class="file">
                <div class="heading">
                  <ChangeBadge change={change} /> <Path>{path}</Path>
                </div>
              </li>
            ))}
          </ul>
        )
      }
    </Loaded>
  );
}

function NoChanges({ task: { state } }: Pick<Props, 'task'>) {
  return state === 'undone' ? (
    <Empty icon="file" title="Undone">
      Whatever the task changed was taken out, and the box has no copy of it.
    </Empty>
  ) : (
    <Empty icon="file" title={isLive(state) ? 'No changes yet' : 'No changes'}>
      Files that the task adds, modifies or deletes show here.
    </Empty>
  );
}

function ChangeList({ task, keeps, stage }: Props) {
  const { id, state } = task;
  // Comparing folders is costly, so a live task's changes are read again only on request.
  const [refreshes, setRefreshes] = useState(0);
  const version = `${stage} ${refreshes}`;
  const list = useFileList({ id, version });
  const summary = useResource<Summary>(taskPath(id, '/changes'), { version });
  const [chosen, setChosen] = useState<string[]>([]);
  const [wantsExpanded, setExpanded] = useState<boolean>();
  const canKeep = useViewer().controls(task) && mayKeep(task, keeps.at(-1));
  const listing: Listing = {
    id,
    version,
    conflicts: useMemo(() => new Set(state === 'undone' ? [] : keeps.flatMap(conflictsOf)), [keeps, state]),
    chosen: canKeep ? chosen : undefined,
    choose: (path, isChosen) => setChosen(isChosen ? [...chosen, path] : chosen.filter((other) => other !== path)),
    isExpanded: wantsExpanded ?? (list.value?.count ?? 0) <= EXPANDED_FILES,
  };
  if (list.isRefused && !isLive(state)) {
    return (
      <>
        <Problem error={list.error} />
        <LoggedChanges id={id} />
      </>
    );
  }
  const { count = 0, ignored = 0, branches = [], leftOut = [] } = summary.value ?? {};
  const isEmpty = summary.value && count + branches.length + leftOut.length === 0;
  return (
    <>
      <div class="toolbar">
        <span class="grow">
          {count > 0 && <strong>{counted(count, 'file')} changed</strong>}
          {ignored > 0 && <span class="quiet"> · {formatNumber(ignored)} ignored by git</span>}
        </span>
        {isLive(state) && (
          <button type="button" class="button" onClick={() => setRefreshes(refreshes + 1)}>
            Refresh
          </button>
        )}
        {count > 0 && (
          <button type="button" class="button" onClick={() => setExpanded(!listing.isExpanded)}>
            {listing.isExpanded ? 'Collapse all' : 'Expand all'}
          </button>
        )}
        <ActionButton isOff={isEmpty} act={() => download(taskPath(id, '/patch'), `${id}.patch`)}>
          Download patch
        </ActionButton>
        {canKeep && chosen.length > 0 && <KeepButton task={task} paths={chosen} onKept={() => setChosen([])} />}
      </div>
      {state === 'undone' && count > 0 && (
        <Notice tone="plain">The task was undone, so none of this is in force.</Notice>
      )}
      <Loaded from={list}>
        {(files) => (
          <>
            <Loaded from={summary}>
              {(value) => (isEmpty ? <NoChanges task={task} /> : <Commits summary={value} />)}
            </Loaded>
            <Files listing={listing} list={files} />
            <IgnoredFolders listing={listing} folders={files.folders} />
          </>
        )}
      </Loaded>
    </>
  );
}

export function Changes(props: Props) {
  const { folder, workspace } = props.task;
  return (
    <div class="card changes">
      {folder === undefined && workspace === undefined ? (
        <Empty icon="file" title="No folder">
          The task was given no folder or workspace, so it has no changes to keep.
        </Empty>
      ) : (
        <ChangeList {...props} />
      )}
    </div>
  );
}
