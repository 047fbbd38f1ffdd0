import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { AppInfo, Status } from '../../../../shared/admin.ts';
import { SECRET_MIN_CHARS } from '../../../../shared/limits.ts';
import { hasChars } from '../../../../shared/scrub/forms.ts';
import { isSecretName, urlPasswordsIn } from '../../../../shared/scrub/names.ts';
import { editVaultFile, readVaultValues } from '../../../vault/file.ts';
import { adminOf, dataCommand, type JsonOption, settingsOf } from '../options.ts';
import { print, printTable, report, warn } from '../output.ts';
import { connectOrStart } from '../start.ts';

/** From a terminal, one line that is not shown as it is typed. */
async function readValue(name: string): Promise<string> {
  // The newline that `echo` and editors add is not part of the value.
  if (!process.stdin.isTTY) return (await text(process.stdin)).replace(/\r?\n$/, '');
  const { createInterface } = await import('node:readline/promises');
  const typing = createInterface({ input: process.stdin, terminal: true });
  typing.on('SIGINT', () => process.exit(130));
  process.stderr.write(`Value for ${name} (not shown): `);
  const value = await typing.question('');
  typing.close();
  process.stderr.write('\n');
  return value;
}

/** Through the core if one runs, so that the change is logged and in force on return. Else in the file. */
async function edit(name: string, value: string | undefined, command: Command): Promise<void> {
  const admin = adminOf(command);
  const path = `/api/vault/${encodeURIComponent(name)}`;
  if (await admin.isServed())
    return value === undefined ? admin.request('DELETE', path) : admin.request('PUT', path, { value });
  const { home, vaultFile } = settingsOf(command);
  (await import('../../../boot/home.ts')).makeHome(home);
  editVaultFile(vaultFile, name, value);
}

async function setValue(name: string, options: JsonOption, command: Command): Promise<void> {
  if (name.includes('=') || command.args.length > 1) {
    throw new Error('Give the value on standard input, where other users cannot see it: boxlog vault set NAME < FILE');
  }
  const value = await readValue(name);
  if (value === '') throw new Error('The value is empty. Give it on standard input: boxlog vault set NAME < FILE');
  await edit(name, value, command);
  report(options, { name }, () => print(`${name} is set.`));
  if (isSecretName(name)) {
    if (!hasChars(value, SECRET_MIN_CHARS))
      warn(`${name} is not hidden in the log: it has under ${SECRET_MIN_CHARS} characters.`);
  } else if (urlPasswordsIn(value).length > 0) {
    warn(`Of ${name}, only the password is hidden in the log, unless an app lists the name in its "secrets".`);
  } else {
    warn(
      `${name} is not hidden in the log, unless an app lists it in its "secrets": its name has no word such as KEY, TOKEN or PASS.`,
    );
  }
}

async function listNames(options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  const inFile = () => [...readVaultValues(settingsOf(command).vaultFile).keys()].sort();
  const names = (await admin.isServed())
    ? await admin.get<{ name: string }[]>('/api/vault')
    : inFile().map((name) => ({ name }));
  report(options, names, () => {
    if (names.length === 0) print('The vault is empty. Add to it with: boxlog vault set NAME');
    else print(...names.map(({ name }) => name));
  });
}

async function listApps(options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  const [apps, { readers }] = await Promise.all([admin.get<AppInfo[]>('/api/apps'), admin.get<Status>('/api/status')]);
  report(options, apps, () => {
    const brings = ({ tools, readers, upstreams }: AppInfo): string =>
      Object.entries({ tools, readers, upstreams })
        .flatMap(([kind, names]) => (names.length > 0 ? [`${kind}: ${names.join(', ')}`] : []))
        .join('; ');
    printTable([['APP', 'STATE', 'BRINGS'], ...apps.map((app) => [app.name, app.enabled ? 'on' : 'off', brings(app)])]);
    for (const { name, error } of readers) if (error) print(`The log reader ${name} is failing: ${error}`);
  });
}

export function register(program: Command): void {
  const vault = program.command('vault').description('set, list and remove secrets');
  dataCommand(vault, 'set <name>', 'set a value, read from standard input').allowExcessArguments().action(setValue);
  dataCommand(vault, 'list', 'list the names; no command shows a value').action(listNames);
  dataCommand(vault, 'rm <name>', 'remove a value').action(
    async (name: string, options: JsonOption, command: Command) => {
      await edit(name, undefined, command);
      report(options, { name }, () => print(`${name} is removed.`));
    },
  );

  const apps = dataCommand(program, 'apps', 'list apps, or turn a built-in one on or off').action(listApps);
  for (const verb of ['enable', 'disable']) {
    apps
      .command(`${verb} <name>`)
      .description(`${verb} a built-in app, as \`boxlog apps\` lists them`)
      .action(async (name: string, _options: object, command: Command) => {
        const admin = await connectOrStart(settingsOf(command));
        const app = await admin.post(`/api/apps/${encodeURIComponent(name)}`, { enabled: verb === 'enable' });
        report(command.optsWithGlobals(), app, () => print(`The app ${name} is ${verb}d.`));
      });
  }
}
