import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import { NoCore } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption, settingsOf } from '../options.ts';
import { print, progressOf, report, warn } from '../output.ts';

/** A process that has exited stays in /proc until its parent collects it. */
function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

async function serve(options: { acceptDamage?: boolean; stopWithParent?: boolean }, command: Command): Promise<void> {
  const settings = settingsOf(command);
  // Until the core is up, a signal ends the process at once, which recovery is built to survive.
  const { startCore } = await import('../../../boot/core.ts');
  // A core must outlive whoever was reading what it prints.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {});
  const core = await startCore(settings, {
    acceptDamage: options.acceptDamage ?? false,
    progress: progressOf('Reading the log'),
    warn,
  });
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => core.stop(false));
  const { home, listen, port, isolated } = settings;
  print(`boxlog is serving ${home.apiSocket}${port === 0 ? '' : ` and ${listen}:${port}`}`);
  if (!isolated) warn('Isolation is off: tasks can read the log and the vault.');
  if (options.stopWithParent) process.on('disconnect', () => core.stop(false));
  if (process.connected) process.send?.('ready');
  else if (options.stopWithParent) core.stop(false);
  await core.stopped;
  process.exit(0);
}

export function register(program: Command): void {
  program
    .command('serve')
    .description('run the core in the foreground, until SIGTERM')
    .option('--accept-damage', 'start on a damaged log: record the damage, and fail every unfinished task')
    .addOption(new Option('--stop-with-parent').hideHelp())
    .action(serve);

  dataCommand(program, 'stop', 'stop the core; unfinished tasks resume under the next')
    .option('--drain', 'take no new task, and stop once the live ones have ended')
    .action(async ({ drain = false, ...options }: JsonOption & { drain?: boolean }, command: Command) => {
      const admin = adminOf(command);
      const status = await admin.post<Status>('/api/stop', { drain }).catch((error) => {
        if (error instanceof NoCore && !admin.url) return undefined;
        throw error;
      });
      if (!status) return report(options, { stopped: false }, () => print(`No core is running on ${admin.home.root}.`));
      const { queued = 0, running = 0, waiting = 0 } = status.tasks;
      if (drain && !options.json && queued + running + waiting > 0)
        print(`Waiting for ${queued + running + waiting} live tasks to end.`);
      while (admin.url ? await admin.isUp() : isRunning(status.pid)) await sleep(20);
      report(options, { stopped: true }, () => print('The core has stopped.'));
    });

  dataCommand(program, 'open', 'print a single-use link that signs a browser in to the portal').action(
    async (options: JsonOption, command: Command) => {
      report(options, await adminOf(command).post<{ url: string }>('/api/links'), ({ url }) => print(url));
    },
  );

  program
    .command('demo')
    .description('watch fake tasks at work in a throw-away box')
    .option('--open', 'keep a lively box up, and print a link to its portal')
    .action(async ({ open }: { open?: boolean }) => {
      await (await import('../demo.ts')).runDemo(open ?? false);
    });
}
