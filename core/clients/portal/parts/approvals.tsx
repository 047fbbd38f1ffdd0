import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../../../shared/events.ts';
import { formatCents } from '../../../../shared/text.ts';
import { post } from '../data/pulse.ts';
import { taskLink } from '../data/route.ts';
import { nameOf, useViewer } from '../data/viewer.ts';
import { formatNumber } from '../format.ts';
import { ActionButton, announce } from './action.tsx';
import { Badge, Facts } from './basics.tsx';
import { Icon } from './icon.tsx';
import { useTasks } from './task-table.tsx';
import { Text } from './text.tsx';
import { useSettled } from './use-settled.ts';

const SHOWN_AT_ONCE = 3;
/** A longer field is folded, so that one task cannot fill the page. */
const FOLDED_CHARS = 500;

const ASKED_BY = {
  box: 'The box asks, because of a budget or the policy',
  tool: 'The tool asks, while it runs',
  task: 'The task asks, in its own words: nothing below is checked by the box',
};

function ApprovalCard({ approval }: { approval: Approval }) {
  const { id, task, from, question, costCents, payee, purpose, call } = approval;
  const asker = useTasks({ state: 'live', prefix: task }, { version: task }).value?.find(({ id }) => id === task);
  const { me, has, controls } = useViewer();
  const mayAnswer = has('approver') || (controls(asker) && id.startsWith(`${task}.host.`));
  const [isUnfolded, setUnfolded] = useState(false);
  const buttons = useRef<HTMLDivElement>(null);
  const { isSettled, checkSettled } = useSettled(buttons, isUnfolded);

  const answer = async (approved: boolean): Promise<void> => {
    if (!checkSettled()) return;
    const { state, by = 'someone' } = await post<Approval>(`approvals/${encodeURIComponent(id)}`, { approved });
    if (state === (approved ? 'approved' : 'denied')) announce('good', approved ? 'Approved.' : 'Denied.');
    else announce('warn', `It was already ${state} by ${by}; the first answer stands.`);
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
      </header>
      <Facts
        of={{
          Task: (
            <>
              <a href={taskLink(task)}>
                <Text>{asker?.title}</Text>{' '}
                <span class="mono">
                  <Text>{task}</Text>
                </span>
              </a>
              {asker?.who && (
                <span class="quiet">
                  {' '}
                  for <Text>{nameOf(asker.who)}</Text>
                </span>
              )}
            </>
          ),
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
        <div class="actions" ref={buttons}>
          {me && !mayAnswer && <span class="quiet">An approver can answer this.</span>}
          {mayAnswer && (
            <ActionButton isOff={!isSettled} act={() => answer(false)}>
              Deny
            </ActionButton>
          )}
          {isFolded && (
            <button type="button" class="button" onClick={() => setUnfolded(true)}>
              {mayAnswer ? 'Read all to approve' : 'Read all'}
            </button>
          )}
          {mayAnswer && !isFolded && (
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
export function Approvals({ pending }: { pending: Approval[] }) {
  const [shown, setShown] = useState(SHOWN_AT_ONCE);
  const title = useViewer().has('approver') ? 'Waiting for you' : 'Waiting for an answer';
  if (pending.length === 0) return null;
  return (
    <section class="approvals" aria-label={title} tabIndex={-1}>
      <h2>
        {title} <span class="count warn">{formatNumber(pending.length)}</span>
      </h2>
      {pending.slice(0, shown).map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
      {pending.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown * 3)}>
          Show more ({formatNumber(pending.length - shown)} left)
        </button>
      )}
    </section>
  );
}
