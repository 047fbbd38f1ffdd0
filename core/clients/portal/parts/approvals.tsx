import { useLayoutEffect, useState } from 'preact/hooks';
import type { Approval, Task } from '../../../../shared/events.ts';
import { formatCents } from '../../../../shared/text.ts';
import { post } from '../data/pulse.ts';
import { taskLink } from '../data/route.ts';
import { formatNumber } from '../format.ts';
import { ActionButton, announce } from './action.tsx';
import { Badge, Facts } from './basics.tsx';
import { Icon } from './icon.tsx';
import { Text } from './text.tsx';

const SHOWN_AT_ONCE = 3;
/** A card that has just come under the pointer takes no click: that was meant for the one before it. */
const SETTLE_MS = 700;
/** A longer field is folded, so that one task cannot fill the page. */
const FOLDED_CHARS = 500;

const ASKED_BY = {
  box: 'The box asks, because of a budget or the policy',
  tool: 'The tool asks, while it runs',
  task: 'The task asks, in its own words: nothing below is checked by the box',
};

function ApprovalCard({ approval, place, title }: { approval: Approval; place: number; title?: string }) {
  const { id, task, from, question, costCents, payee, purpose, call } = approval;
  const [isUnfolded, setUnfolded] = useState(false);
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    setSettled(false);
    const timer = setTimeout(() => setSettled(true), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [place, isUnfolded]);

  const answer = async (approved: boolean): Promise<void> => {
    const { state } = await post<Approval>(`approvals/${encodeURIComponent(id)}`, { approved });
    if (state === (approved ? 'approved' : 'denied')) announce('good', approved ? 'Approved.' : 'Denied.');
    else announce('warn', `It was already ${state}; the first answer stands.`);
  };

  // Padding could push the real request out of sight, so nothing is approved while any of it is folded.
  const longest = Math.max(
    ...[question, call?.input, payee, purpose].map((value) => JSON.stringify(value)?.length ?? 0),
  );
  const isFolded = longest > FOLDED_CHARS && !isUnfolded;
  /** What the task chose stands as JSON, so that it cannot pass for another field. */
  const quoted = (value: unknown) =>
    value !== undefined && <Text limit={isFolded ? FOLDED_CHARS : longest}>{JSON.stringify(value)}</Text>;
  const isInputCut = (call?.input as { truncated?: unknown } | null | undefined)?.truncated === true;

  const cents = Number(JSON.stringify(costCents));
  return (
    <article class="card approval">
      <header>
        <Icon name="question" />
        <h3>{ASKED_BY[from] ?? ASKED_BY.task}</h3>
        <a class="clip" href={taskLink(task)}>
          <Text>{title ?? task}</Text>
        </a>
      </header>
      <Facts
        of={{
          Question: quoted(question),
          Tool: call && (
            <code>
              <Text>{call.tool}</Text>
            </code>
          ),
          Input: call && (
            <>
              <div class="mono">{quoted(call.input)}</div>
              {isInputCut && <Badge tone="warn">You see only the start of it</Badge>}
            </>
          ),
          Payee: quoted(payee),
          Purpose: quoted(purpose),
        }}
      />
      <footer>
        {cents > 0 && (
          <p class="amount">
            <strong class="figure">{formatCents(cents)}</strong>{' '}
            <span class="quiet">{JSON.stringify(costCents)} cents</span>
          </p>
        )}
        <div class="actions">
          <ActionButton isOff={!isSettled} act={() => answer(false)}>
            Deny
          </ActionButton>
          {isFolded ? (
            <button type="button" class="button" onClick={() => setUnfolded(true)}>
              Read all to approve
            </button>
          ) : (
            <ActionButton kind="primary" isOff={!isSettled} act={() => answer(true)}>
              Approve
            </ActionButton>
          )}
        </div>
      </footer>
    </article>
  );
}

/** Pending approvals, oldest first, so that a new one moves none of the others. */
export function Approvals({ pending, tasks }: { pending: Approval[]; tasks: Task[] }) {
  const [shown, setShown] = useState(SHOWN_AT_ONCE);
  if (pending.length === 0) return null;
  return (
    <section class="approvals" aria-label="Waiting for you">
      <h2>
        Waiting for you <span class="count warn">{formatNumber(pending.length)}</span>
      </h2>
      {pending.slice(0, shown).map((approval, place) => (
        <ApprovalCard
          key={approval.id}
          approval={approval}
          place={place}
          title={tasks.find(({ id }) => id === approval.task)?.title}
        />
      ))}
      {pending.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown * 3)}>
          Show more ({formatNumber(pending.length - shown)} left)
        </button>
      )}
    </section>
  );
}
