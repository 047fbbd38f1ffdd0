// Asking a person whether a task may reach a host that it does not list.
import { isPublicName } from '../../shared/addresses.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, parseTarget, type Target } from '../../shared/hosts.ts';
import type { HostAnswer } from '../../shared/link/net.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import type { Approvals } from '../calls/approvals.ts';
import type { LiveTask } from '../state/live-task.ts';

/** A task that asks about more hosts than this is wearing its person down. */
const ASKED_HOSTS = 100;

const prefixOf = (task: string): string => `${task}.host.`;

/** The host that an approval of this task is about, if it is one of these questions. */
export function askedHost(id: string, task: string): Target | undefined {
  return id.startsWith(prefixOf(task)) ? parseTarget(id.slice(prefixOf(task).length)) : undefined;
}

/** The questions and their answers live in the log, so each host is asked about once in a task's life. */
export class HostQuestions {
  /** Like the quota, this count starts again with the core. */
  private readonly asked = new WeakMap<LiveTask, number>();
  private readonly approvals: Approvals;
  private readonly taskLocks: KeyedLock;

  constructor({ approvals, taskLocks }: { approvals: Approvals; taskLocks: KeyedLock }) {
    this.approvals = approvals;
    this.taskLocks = taskLocks;
  }

  /** Resolves once a person has answered, or a request has waited long enough. Rejects if nobody can be asked. */
  async answer(task: LiveTask, host: string): Promise<HostAnswer> {
    const target = parseTarget(host);
    if (!task.spec.askHosts || !target || formatTarget(target) !== host || !isPublicName(target.name)) {
      throw new Refusal('forbidden', 'This is not a host that the task may ask for.');
    }
    const id = prefixOf(task.id) + host;
    // An approval's id is logged as it stands.
    if (task.scrubber.scrubHost(id) !== id)
      throw new Refusal('forbidden', "The host's name holds a secret, so nobody can be asked. List it with --host.");
    if (this.approvals.stateOf(id) === undefined) await this.taskLocks.run(task.id, () => this.ask(task, id, host));
    return (await this.approvals.outcome(id)) ?? 'denied';
  }

  private async ask(task: LiveTask, id: string, host: string): Promise<void> {
    if (this.approvals.stateOf(id) !== undefined) return;
    task.checkRunning();
    const asked = this.asked.get(task) ?? 0;
    if (asked >= ASKED_HOSTS) {
      throw new Refusal('forbidden', `The task has asked for ${ASKED_HOSTS} hosts. List any more with --host.`);
    }
    const question = `May the task connect to ${host}? It could then send that host anything that it can read.`;
    await this.approvals.ask(task, { id, question, costCents: 0, from: 'box' });
    this.asked.set(task, asked + 1);
  }
}
