import type { Command } from 'commander';
import type { HomeUse } from '../../../../shared/everyday.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { adminOf, dataCommand, type JsonOption } from '../options.ts';
import { print, printTable, report } from '../output.ts';

function printHomes(homes: HomeUse[]): void {
  if (homes.length === 0) print('You have no lasting home. A task with --task-home NAME makes one.');
  else printTable([['HOME', 'SIZE', 'FILES'], ...homes.map((home) => [home.name, formatSize(home.bytes), home.files])]);
}

export function register(program: Command): void {
  const homes = program.command('homes').description('list or remove the homes that last between your tasks');
  dataCommand(homes, 'list', 'list your homes').action(async (options: JsonOption, command: Command) => {
    report(options, await adminOf(command).get<HomeUse[]>('/api/homes'), printHomes);
  });
  dataCommand(homes, 'rm <name>', 'remove a home, with its conversations and sign-ins').action(
    async (name: string, options: JsonOption, command: Command) => {
      const rest = await adminOf(command).request('DELETE', `/api/homes/${encodeURIComponent(name)}`);
      report(options, rest, () => print(`The home ${name} is removed.`));
    },
  );
}
