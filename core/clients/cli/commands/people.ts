import { type Command, InvalidArgumentError } from 'commander';
import { type Me, type Person, ROLES, type Role } from '../../../../shared/people.ts';
import { formatCents } from '../../../../shared/text.ts';
import { type KnownNames, unmatchedNames } from '../../../policy/unmatched.ts';
import { adminOf, dataCommand, type JsonOption, parseDuration, parseWhole, settingsOf } from '../options.ts';
import { formatTime, print, printFields, printTable, report, warn } from '../output.ts';
import { connectOrStart } from '../start.ts';

function roles(text: string, earlier: Role[] = []): Role[] {
  const given = text
    .toLowerCase()
    .split(',')
    .map((role) => role.trim()) as Role[];
  if (!given.every((role) => ROLES.includes(role)))
    throw new InvalidArgumentError(`The roles are ${ROLES.join(', ')}.`);
  return [...earlier, ...given];
}

function expiryOf({ expiresAt }: Person): string {
  return expiresAt === undefined
    ? 'never'
    : `${formatTime(expiresAt)} UTC${Date.parse(expiresAt) <= Date.now() ? ' (expired)' : ''}`;
}

async function add(
  name: string,
  options: JsonOption & { role: Role[]; uid?: number; expires?: number },
  command: Command,
) {
  const admin = await connectOrStart(settingsOf(command));
  const body = { name, roles: options.role, uid: options.uid, expiresSeconds: options.expires };
  report(options, await admin.post<Person & { token: string }>('/api/people', body), ({ token }) => {
    print(token);
    warn(`That is the token of ${name}, for BOX_TOKEN. It is not shown again.`);
    if (options.uid !== undefined) warn(`On this machine, uid ${options.uid} needs no token and no sudo.`);
  });
}

async function list(options: JsonOption, command: Command): Promise<void> {
  report(options, await adminOf(command).get<Person[]>('/api/people'), (people) => {
    if (people.length === 0) return print('There are no people. Add one with: boxlog people add NAME --role ROLE');
    printTable([
      ['NAME', 'ROLES', 'UID', 'EXPIRES'],
      ...people.map((person) => [person.name, person.roles.join(', '), person.uid, expiryOf(person)]),
    ]);
  });
}

async function remove(name: string, options: JsonOption, command: Command): Promise<void> {
  const admin = await connectOrStart(settingsOf(command));
  const person = await admin.request<Person>('DELETE', `/api/people/${encodeURIComponent(name)}`);
  report(options, person, () => print(`${name} is removed. Their token and sign-ins no longer work.`));
}

interface InForce {
  policy: object;
  problem?: string;
  spentToday: Record<string, number>;
  known?: KnownNames;
  warnings?: string[];
}

async function policy(file: string | undefined, options: JsonOption, command: Command): Promise<void> {
  const admin = adminOf(command);
  const isLive = file === undefined && (await admin.isServed());
  const ask = () => admin.get<InForce>('/api/policy');
  const read = async (): Promise<InForce> => {
    const { readPolicy } = await import('../../../policy/read.ts');
    const policy = readPolicy(file ?? admin.home.policy, file !== undefined);
    // Anyone may check a file's form, also someone whom the box does not let in.
    const known = (await ask().catch(() => undefined))?.known;
    const unchecked = 'Its names were not checked. That takes a running box, and the role viewer.';
    return { policy, spentToday: {}, warnings: known ? unmatchedNames(policy, known) : [unchecked] };
  };
  const inForce = await (isLive ? ask() : read());
  report(options, inForce, () => {
    if (file !== undefined) warn(`${file} is a valid policy. With its defaults filled in:`);
    print(...JSON.stringify(inForce.policy, undefined, 2).split('\n'));
    for (const [name, cents] of Object.entries(inForce.spentToday))
      warn(`Spent today under ${name}: ${formatCents(cents)}.`);
    for (const warning of inForce.warnings ?? []) warn(warning);
  });
  if (inForce.problem) throw new Error(inForce.problem);
}

export function register(program: Command): void {
  const people = program.command('people').description('add, list and remove the people who may use the box');
  dataCommand(people, 'add <name>', 'add a person, and print their token once')
    .requiredOption('--role <role>', `${ROLES.join(', ')} (repeatable)`, roles)
    .option(
      '--uid <number>',
      'their user on this machine: it needs no token, and may run tasks on its own folders',
      parseWhole,
    )
    .option('--expires <duration>', 'end their rights after this long, such as 90d', parseDuration)
    .action(add);
  dataCommand(people, 'list', 'list the people and their roles').action(list);
  dataCommand(people, 'rm <name>', 'remove a person, and end their streams and sign-ins').action(remove);

  dataCommand(program, 'whoami', 'who the box takes you for').action(async (options: JsonOption, command: Command) =>
    report(options, await adminOf(command).get<Me>('/api/me'), (me) =>
      printFields({ Name: me.name, Roles: me.roles.join(', '), Uid: me.uid, Expires: expiryOf(me) }),
    ),
  );
  dataCommand(program, 'policy [file]', 'show the policy in force, or check a policy file').action(policy);
}
