import { resolve } from 'node:path';
import type { Command } from 'commander';
import { dataCommand, type JsonOption } from '../options.ts';
import { print, report } from '../output.ts';
import { findProjectFile, parseProject } from '../project/file.ts';
import { revokeTrust, trust } from '../project/trust.ts';

async function setTrust(folder: string | undefined, options: JsonOption & { revoke?: boolean }): Promise<void> {
  const place = resolve(folder ?? '.').replace(/\/boxlog\.json$/, '') || '/';
  const file = findProjectFile(place);
  if (!file) throw new Error(`There is no boxlog.json in ${place}.`);
  const { path } = file;
  if (options.revoke) {
    revokeTrust(file);
    return report(options, { path, trusted: false }, () => print(`${path} is no longer trusted.`));
  }
  const fields = await parseProject(file);
  trust(file);
  report(options, { path, trusted: true, fields }, () =>
    print(
      `${path} is trusted until it changes. It says:`,
      ...Object.entries(fields).map(([name, value]) => `  ${name}: ${JSON.stringify(value)}`),
    ),
  );
}

export function register(program: Command): void {
  dataCommand(program, 'trust [folder]', "let a folder's boxlog.json count, as it is now")
    .option('--revoke', 'stop trusting it')
    .action(setTrust);
}
