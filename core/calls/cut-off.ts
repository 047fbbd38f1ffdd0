// Calls that a core began and did not finish. Each has a `tool.call` in the log, and no result.
import type { EventOf } from '../../shared/events.ts';
import { CREDENTIAL_MASK } from '../../shared/scrub/spans.ts';
import type { LoadedTool } from '../apps/load.ts';
import type { Line } from '../log/line.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { parseMembers, pickMembers } from '../system/json/skim.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Approvals } from './approvals.ts';
import type { Claim } from './claim.ts';
import { type Call, type Plan, planCall } from './plan.ts';
import { ScrubbedJson } from './scrubbed-json.ts';

export type CutOffCall = Omit<EventOf<'tool.call'>, 'input'> & { task: string; digest: string; input: Buffer };

/** Leaves out calls from another box's log. They were not this box's to run, nor is their outcome this box's to state. */
export function cutOffCalls(journal: Journal): CutOffCall[] {
  return [...journal.state.openCalls.values()].flatMap(({ line }) => {
    const bytes = journal.line(line);
    const members = parseMembers<CutOffCall>(bytes, ['task', 'key', 'tool', 'cents', 'digest']);
    return members.digest ? [{ ...members, ...pickMembers(bytes, ['input']) } as CutOffCall] : [];
  });
}

/** The call as it can run again, at the cost that was allowed the first time. Undefined if it must not run. */
export async function planRepeat(
  secrets: TaskSecrets,
  tool: LoadedTool,
  event: CutOffCall,
  claim: Claim,
): Promise<{ call: Call; plan: Plan } | undefined> {
  const { task, key, digest, cents = 0 } = event;
  const input = event.input.includes(CREDENTIAL_MASK) ? secrets.savedInput(task, key) : event.input;
  // The input may be lost, or too large to run now.
  const plan = input && (await planCall(tool, input, claim).catch(() => undefined));
  if (!plan) return undefined;
  // A call that failed its checks has a `tool.call` too, with no cost, and must not run now as if it had passed.
  if (cents === 0 && plan.cents > 0) return undefined;
  if (cents > 0 && plan.problem !== undefined) return undefined;
  const logged = new ScrubbedJson(event.input, -1);
  const real = input === event.input ? undefined : input;
  return { call: { key, tool: event.tool, digest, logged, real, masks: 0 }, plan: { ...plan, cents } };
}

/** Puts the outcome on record as unknown, and resolves to the number of that line. */
export async function giveUp(
  { journal, approvals }: { journal: Journal; approvals: Approvals },
  task: LiveTask | undefined,
  { task: id, key, cents }: CutOffCall,
): Promise<number> {
  // Its questions go first, since a call that has its result is not looked at by a later boot.
  for (const asked of [...(task?.live.pendingApprovals ?? [])]) {
    if (approvals.view(asked).call?.key === key) await approvals.withdraw(asked);
  }
  const error = 'The core stopped while this tool was running, so its outcome is unknown. It was not run again.';
  const [line] = await journal.retryUntilWritten(() =>
    journal.write(id, ['tool.result', { key, ok: false, error, cents }]),
  );
  return (line as Line).number;
}
