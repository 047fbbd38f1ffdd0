import { post, pulse } from '../data/pulse.ts';
import { useStore } from '../data/store.ts';
import { formatTime } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import { Notice, Problem, Stale } from '../parts/basics.tsx';
import { Icon } from '../parts/icon.tsx';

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
  const resume = (
    <ActionButton act={() => post('resume')}>
      <Icon name="play" /> Resume
    </ActionButton>
  );
  return (
    <>
      {status.chain.state === 'damaged' && (
        <Problem error={`The log is damaged: ${status.chain.message}.`}>
          Restore a backup, or start the core with <code>--accept-damage</code>.
        </Problem>
      )}
      <Problem error={status.vaultProblem}>Fix the vault file; until then its last good secrets apply.</Problem>
      <Problem error={status.policyProblem}>Fix policy.json; until then the last good policy applies.</Problem>
      <Stale error={approvalsError && `The approvals could not be read. ${approvalsError}`} />
      {status.paused && (
        <Notice tone="warn" action={resume}>
          <strong>The kill switch is on.</strong> Workers are frozen, no task starts, and new steps, calls and questions
          are refused.
        </Notice>
      )}
      {status.draining && (
        <Notice tone="warn">The core takes no new task, and stops when its live ones have ended.</Notice>
      )}
    </>
  );
}
