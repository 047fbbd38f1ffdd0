// The questions that a task waits for, as the person at its terminal gets them.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../../shared/errors.ts';
import type { Approval, EventOf } from '../../../../shared/events.ts';
import type { Admin } from '../../admin.ts';
import { shellWord } from '../approval-text.ts';
import { followLog } from '../follow.ts';
import { warn } from '../output.ts';
import { choose } from './choose.ts';
import type { Relay } from './relay.ts';

/** How soon a first question is shown, and how soon one leaves the screen once someone has answered it elsewhere. */
const LOOK_EVERY_MS = 300;

const notice = ({ id }: Approval): string =>
  `The task waits for an answer to ${shellWord(id)}. See what it asks with: boxlog approvals`;

/**
 * Only questions about a host or a model's budget are asked at the terminal: the box words them itself, and the agent
 * waits for them. Other approvals have more to show than fits on a line.
 */
const isForTerminal = ({ id, task, from }: Approval): boolean =>
  from === 'box' && [`${task}.host.`, `${task}.budget.model:`].some((start) => id.startsWith(start));

async function isPending(admin: Admin, { id }: Approval): Promise<boolean> {
  return (await admin.get<Approval[]>('/api/approvals?state=pending')).some((approval) => approval.id === id);
}

async function askPerson(admin: Admin, approval: Approval, ended: AbortSignal): Promise<string | undefined> {
  const settled = new AbortController();
  const signal = AbortSignal.any([ended, settled.signal]);
  const watch = async () => {
    do await sleep(LOOK_EVERY_MS, undefined, { signal });
    while (await isPending(admin, approval));
  };
  const stop = () => settled.abort();
  void watch().then(stop, stop);
  warn(`${approval.question}\nThis is ${shellWord(approval.id)}.`);
  return choose('Allow it? yes, no, or later', ['yes', 'no', 'later'], signal).finally(stop);
}

async function handle(admin: Admin, approval: Approval, relay: Relay, ended: AbortSignal): Promise<void> {
  if (!(await isPending(admin, approval)) || ended.aborted) return;
  if (!isForTerminal(approval) || !relay.canAsk) return relay.tell(notice(approval));
  const choice = await relay.aside(() => askPerson(admin, approval, ended));
  if (choice !== 'yes' && choice !== 'no') {
    if (await isPending(admin, approval)) relay.tell(notice(approval));
    return;
  }
  await admin
    .post(`/api/approvals/${encodeURIComponent(approval.id)}`, { approved: choice === 'yes' })
    .catch((error) => relay.tell(`${messageOf(error)} ${notice(approval)}`));
}

/** Without this, a task that waits for a person would look as if it hung. Never rejects; resolves soon after `ended`. */
export async function followQuestions(admin: Admin, task: string, relay: Relay, ended: AbortSignal): Promise<void> {
  try {
    // Many a task is over by then, and is spared the request.
    await sleep(LOOK_EVERY_MS, undefined, { signal: ended });
    for await (const lines of followLog(admin, { task, type: 'approval.asked' }, ended)) {
      for (const line of lines) {
        await handle(admin, (JSON.parse(line) as EventOf<'approval.asked'>).approval, relay, ended);
      }
    }
  } catch {
    // If the core has gone, the attached run sees its link close and reports that.
  }
}
