import type { Command } from 'commander';
import type { Health } from '../../../../shared/admin.ts';
import type { Approval, Task } from '../../../../shared/events.ts';
import { approvalFields, printApproval, shellWord } from '../approval-text.ts';
import { adminOf, dataCommand, type JsonOption, taskPath } from '../options.ts';
import { parseExact, print, printFields, printJson, report } from '../output.ts';

async function listApprovals(options: JsonOption & { all?: boolean }, command: Command): Promise<void> {
  const json = await adminOf(command).text(`/api/approvals${options.all ? '' : '?state=pending'}`);
  if (options.json) return printJson(json);
  const approvals = parseExact<Approval[]>(json);
  if (approvals.length === 0) return print('No approval is pending.');
  approvals.forEach(printApproval);
  print('', 'Answer with: boxlog approve ID, or boxlog deny ID');
}

async function answer(
  id: string,
  approved: boolean,
  options: JsonOption & { by?: string },
  command: Command,
): Promise<void> {
  const admin = adminOf(command);
  // An id is taken as the list shows it, or else as the log holds it. Answered ones count too: if they did not, the
  // same command run twice could answer a second question, whose key the task chose to look like the first.
  const known = id.includes('%') ? await admin.get<Approval[]>('/api/approvals') : [];
  const exact = known.find((approval) => shellWord(approval.id) === id)?.id ?? id;
  const json = await admin.text(`/api/approvals/${encodeURIComponent(exact)}`, 'POST', { approved, by: options.by });
  const approval = parseExact<Approval>(json);
  if (options.json) printJson(json);
  else printFields(approvalFields(approval));
  if (approval.state !== (approved ? 'approved' : 'denied'))
    throw new Error(`It was already ${approval.state}; the first answer stands.`);
}

export function register(program: Command): void {
  dataCommand(program, 'approvals', 'list the questions that wait for an answer')
    .option('--all', 'the answered ones too')
    .action(listApprovals);

  for (const verb of ['approve', 'deny']) {
    dataCommand(program, `${verb} <id>`, `${verb} one call or question`)
      .option('--by <name>', 'for an admin: the name to put on record (default: your own)')
      .action((id: string, options: JsonOption, command: Command) => answer(id, verb === 'approve', options, command));
  }

  dataCommand(program, 'cancel <id>', 'stop a task and end it as failed').action(
    async (id: string, options: JsonOption, command: Command) => {
      const task = await adminOf(command).post<Task>(taskPath(id, '/finish'), {
        ok: false,
        error: 'The task was cancelled.',
      });
      report(options, task, () => print(`Task ${task.id} is cancelled.`));
    },
  );

  const killSwitch = {
    pause: [
      'the kill switch: freeze workers and hold their requests',
      'The box is paused. Undo that with: boxlog resume',
    ],
    resume: ['turn the kill switch off', 'The box is running.'],
  } as const;
  for (const [name, [description, done]] of Object.entries(killSwitch)) {
    dataCommand(program, name, description).action(async (options: JsonOption, command: Command) => {
      report(options, await adminOf(command).post<Health>(`/api/${name}`), () => print(done));
    });
  }
}
