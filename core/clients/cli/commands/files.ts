import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import type { Change, EventOf, Task } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { queryOf } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption, taskPath } from '../options.ts';
import { forStream, print, report } from '../output.ts';

const printChanges = (changes: Change[]): void => {
  for (const { change, path } of changes) print(`${change.padEnd(8)}  ${path}`);
};

async function diff(id: string, options: JsonOption & { names?: boolean }, command: Command): Promise<void> {
  const admin = adminOf(command);
  if (options.json || options.names)
    return report(options, await admin.get<Change[]>(taskPath(id, '/diff')), printChanges);
  const patch = await admin.stream(taskPath(id, '/patch'));
  if (!process.stdout.isTTY) return pipeline(patch, process.stdout, { end: false });
  const utf8 = new TextDecoder();
  for await (const chunk of patch)
    process.stdout.write(forStream(process.stdout, utf8.decode(chunk, { stream: true })));
}

async function keep(id: string, options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  const task = await admin.post<Task>(taskPath(id, '/keep'));
  const [event] = await admin.get<EventOf<'keep'>[]>(`/api/log${queryOf({ task: id, type: 'keep', last: 1 })}`);
  report(options, task, () => {
    printChanges(event?.changes ?? []);
    for (const path of event?.conflicts ?? []) print(`conflict  ${path}`);
    if (task.keep === 'kept') print(`Kept in ${task.folder}. Take it back with: boxlog undo ${id}`);
  });
  if (task.keep === 'kept') return;
  throw new Error(`Nothing was kept: those files changed after the task started. To merge by hand: boxlog diff ${id}`);
}

export function register(program: Command): void {
  dataCommand(program, 'diff <id>', "a task's changes, as a patch that git apply takes")
    .option('--names', 'list the files instead')
    .action(diff);

  dataCommand(program, 'keep <id>', "apply a done task's changes to its folder, all or none").action(keep);

  dataCommand(program, 'undo <id>', "take a task's changes out, even after a keep").action(
    async (id: string, options: JsonOption, command: Command) => {
      const task = await adminOf(command).post<Task>(taskPath(id, '/undo'));
      report(options, task, () =>
        print(`Task ${id} is undone.${task.keep === 'reverted' ? ` ${task.folder} is restored.` : ''}`),
      );
    },
  );

  dataCommand(program, 'prune', 'free the folders of ended tasks that nothing needs; never the log').action(
    async (options: JsonOption, command: Command) => {
      const freed = await adminOf(command).post<{ tasks: string[]; bytes: number }>('/api/prune');
      report(options, freed, () =>
        print(`Freed ${formatSize(freed.bytes)}; removed the folders of ${freed.tasks.length} tasks.`),
      );
    },
  );
}
