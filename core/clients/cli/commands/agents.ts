import { realpathSync } from 'node:fs';
import type { Command } from 'commander';
import type { UpstreamUse } from '../../../../shared/everyday.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import { ifPresent, isWithin } from '../../../system/files.ts';
import type { Admin } from '../../admin.ts';
import { OWN_PREFIX } from '../agents/arguments.ts';
import { asUser } from '../agents/as-user.ts';
import { AGENTS, type AgentName, type KnownAgent } from '../agents/known.ts';
import { offerKeep } from '../agents/offer-keep.ts';
import { readSeed } from '../agents/seed.ts';
import { settingsOf } from '../options.ts';
import { warn } from '../output.ts';
import { applyProjectFile } from '../project/index.ts';
import { isInteractive } from '../terminal/raw-mode.ts';
import { findCaller } from '../toolchains/caller.ts';
import { addTaskOptions, runTask } from './run.ts';

const SHOWN_PROBLEMS = 5;

/** Why the box cannot call the model for this caller, if it cannot. */
async function whyUnmetered(admin: Admin, agent: KnownAgent): Promise<string | undefined> {
  const upstream = (await admin.get<UpstreamUse[]>('/api/upstreams')).find(({ name }) => name === agent.upstream);
  if (!upstream?.hasKey) return `The vault has no ${upstream?.secret ?? 'key for it'}`;
  return upstream.allowed ? undefined : `The policy does not let you use the upstream ${agent.upstream}`;
}

/** Without the box's key, the agent reaches its maker as it would any listed host, and the box sees only that. */
function signInInside(spec: SpecInput, agent: KnownAgent, why: string): void {
  spec.upstreams = spec.upstreams?.filter((name) => name !== agent.upstream);
  spec.hosts = [...new Set([...(spec.hosts ?? []), ...agent.signInHosts])];
  warn(`${why}, so ${agent.title} uses its own sign-in (${agent.howToSignIn}). Its model calls are not metered.`);
}

/** Refuses a folder that holds the user's home, since the agent would see all their keys. */
function checkFolder(folder: string, name: AgentName): void {
  const { home } = findCaller();
  if (!isWithin(ifPresent(() => realpathSync(home)) ?? home, folder)) return;
  throw new Error(
    `${folder} holds your home, and so your keys and sign-ins. Start in a project's folder, or insist with: boxlog ${name} ${OWN_PREFIX}folder .`,
  );
}

async function runAgent(name: AgentName, args: string[], command: Command): Promise<void> {
  const agent = AGENTS[name];
  await applyProjectFile(command);
  const { folder, workspace, taskHome, askHosts, signIn, continue: earlier } = command.opts();
  const byDefault = (option: string, value: unknown) => command.setOptionValueWithSource(option, value, 'default');
  if ((folder ?? workspace ?? earlier) === undefined) {
    checkFolder(process.cwd(), name);
    byDefault('folder', process.cwd());
  }
  if ((taskHome ?? earlier) === undefined) byDefault('taskHome', name);
  if (askHosts === undefined) byDefault('askHosts', true);
  byDefault('agent', name);
  let unmetered: string | undefined;
  const ending = await runTask([name, ...args], command, async (spec, admin, continued) => {
    spec.hosts ??= continued?.hosts;
    unmetered = signIn ? 'You asked for it' : await whyUnmetered(admin, agent);
    if (unmetered) signInInside(spec, agent, unmetered);
    const user = findCaller();
    const { seed, problems } = asUser(() => readSeed(agent, user));
    problems.slice(0, SHOWN_PROBLEMS).forEach(warn);
    return JSON.stringify(seed);
  });
  if (ending?.task && unmetered) warn("Its model calls were not metered, so their cost is not in the box's figures.");
  const isKeptOrLeft = !ending?.task || !isInteractive() || (await offerKeep(settingsOf(command), ending.task));
  process.exit(ending?.code || (isKeptOrLeft ? 0 : 1));
}

const help = (name: string): string => `Usage: boxlog ${name} [ARGS...]

Runs ${name} on a private view of the current folder, recorded, with a home that lasts. At the end it offers to keep
what changed. The arguments are ${name}'s own, but for those that begin with ${OWN_PREFIX}:

  ${OWN_PREFIX}FLAG     a flag of boxlog run, as in: boxlog ${name} ${OWN_PREFIX}host github.com ${OWN_PREFIX}memory 8GB
  ${OWN_PREFIX}sign-in  sign in inside the task, even if the vault has a key; such calls are not metered
`;

export function register(program: Command): void {
  for (const name of Object.keys(AGENTS) as AgentName[]) {
    addTaskOptions(program.command(`${name} [args...]`))
      .description(`run ${AGENTS[name].title} on this folder, recorded, and offer to keep its changes`)
      .option('--sign-in')
      .configureHelp({ formatHelp: () => help(name) })
      .showHelpAfterError(`(see: boxlog help ${name})`)
      .action((args: string[], _options: object, command: Command) => runAgent(name, args, command));
  }
}
