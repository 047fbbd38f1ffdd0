import type { Status } from '../../../../shared/admin.ts';
import type { EventOf } from '../../../../shared/events.ts';
import { MIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { post, pulse } from '../data/pulse.ts';
import { useResource } from '../data/resource.ts';
import { useStore } from '../data/store.ts';
import { nameOf, useViewer } from '../data/viewer.ts';
import { formatAge, formatTime } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import { Notice, Problem, Stale } from '../parts/basics.tsx';
import { Icon } from '../parts/icon.tsx';
import { Text } from '../parts/text.tsx';

/** With less than this free, the disk counts as full before any write has been refused. */
const FULL_BYTES = MIB;

export const isDiskFull = ({ disk }: Status): boolean => disk.freeBytes < FULL_BYTES;

function DiskBanner({ status }: { status: Status }) {
  const { logProblem, disk } = status;
  const advice = (
    <>
      {formatSize(disk.freeBytes)} is free. Make room with <code>boxlog prune</code>.
    </>
  );
  if (isDiskFull(status)) {
    return (
      <Notice tone="bad">
        <strong>The log's disk is full.</strong> What cannot be logged is refused. {advice}
      </Notice>
    );
  }
  if (logProblem) {
    return (
      <Notice tone="bad">
        <strong>The latest write to the log was refused.</strong> <Text>{logProblem}</Text> This stays until a write
        succeeds.
      </Notice>
    );
  }
  if (disk.freeBytes >= disk.reserveBytes) return null;
  return (
    <Notice tone="warn">
      <strong>The log's disk is nearly full.</strong> Tasks that write files are stopped. {advice}
    </Notice>
  );
}

function PausedBanner() {
  const mayResume = useViewer().has('admin');
  const note = useResource<EventOf<'note'>[]>('log?type=note&q=kill-switch&last=1').value?.[0];
  // A pause on a full disk has no note yet, and the latest one is then a resume.
  const isOfThisPause = note?.track === 'kill-switch' && (note.data as { paused?: boolean } | null)?.paused;
  const resume = mayResume && (
    <ActionButton act={() => post('resume')}>
      <Icon name="play" /> Resume
    </ActionButton>
  );
  return (
    <Notice tone="warn" action={resume}>
      <strong>The kill switch is on.</strong> Workers are frozen, no task starts, and new steps, calls and questions are
      refused. {isOfThisPause && note.who && <Text>{`${nameOf(note.who)} turned it on ${formatAge(note.at)}.`}</Text>}{' '}
      {!mayResume && 'An admin can resume.'}
    </Notice>
  );
}

/** What an admin must know, whichever page is open. */
export function Banners({ approvalsError }: { approvalsError?: string }) {
  const { status, isOffline, heardAt } = useStore(pulse);
  if (isOffline) {
    return (
      <Notice tone="bad">
        <strong>Offline.</strong> The core does not answer
        {heardAt && `, so this is the box as of ${formatTime(heardAt)}`}. The page reconnects by itself. If the core has
        stopped, start it with <code>boxlog serve</code>.
      </Notice>
    );
  }
  if (!status) return null;
  return (
    <>
      {status.chain.state === 'damaged' && (
        <Problem error={`The log is damaged: ${status.chain.message}.`}>
          Restore a backup, or start the core with <code>--accept-damage</code>.
        </Problem>
      )}
      <DiskBanner status={status} />
      <Problem error={status.vaultProblem}>Until that is mended, the vault's last good secrets apply.</Problem>
      <Problem error={status.policyProblem}>Fix policy.json; until then the last good policy applies.</Problem>
      <Stale error={approvalsError && `The approvals could not be read. ${approvalsError}`} />
      {status.paused && <PausedBanner />}
      {status.draining && (
        <Notice tone="warn">The core takes no new task, and stops when its live ones have ended.</Notice>
      )}
    </>
  );
}
