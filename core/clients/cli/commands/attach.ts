import type { Command } from 'commander';
import { adminOf } from '../options.ts';
import { joinTask } from '../run/attached.ts';
import { DETACH_HINT } from '../terminal/keys.ts';

export function register(program: Command): void {
  program
    .command('attach <id>')
    .description('join a live task: its terminal, or else its output')
    .addHelpText('after', `\nTo leave it running, press ${DETACH_HINT}; Ctrl-C if it has no terminal.`)
    .action(async (id: string, _options: object, command: Command) => {
      process.exit((await joinTask(adminOf(command), id)).code);
    });
}
