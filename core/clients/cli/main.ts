import { createRequire } from 'node:module';
import { Command } from 'commander';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { readSettings, SETTINGS } from '../../system/settings.ts';
import { NoCore } from '../admin.ts';
import { serviceFor, serviceIsDown } from '../service.ts';
import { withAgentArguments } from './agents/arguments.ts';
import * as agents from './commands/agents.ts';
import * as archive from './commands/archive.ts';
import * as attach from './commands/attach.ts';
import * as completion from './commands/completion.ts';
import * as cost from './commands/cost.ts';
import * as decide from './commands/decide.ts';
import * as doctor from './commands/doctor.ts';
import * as files from './commands/files.ts';
import * as homes from './commands/homes.ts';
import * as integrity from './commands/integrity.ts';
import * as log from './commands/log.ts';
import * as mcp from './commands/mcp.ts';
import * as people from './commands/people.ts';
import * as proofs from './commands/proofs.ts';
import * as quota from './commands/quota.ts';
import * as run from './commands/run.ts';
import * as search from './commands/search.ts';
import * as serve from './commands/serve.ts';
import * as setup from './commands/setup.ts';
import * as tasks from './commands/tasks.ts';
import * as trust from './commands/trust.ts';
import { warn } from './output.ts';
import { resolveTaskIds } from './task-id.ts';

const program = new Command('boxlog')
  .description('A durable, hash-chained record of what untrusted agents do.')
  .version(createRequire(import.meta.url)('boxlog/package.json').version)
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(add --help for usage)')
  .addHelpText('after', '\nStart with:\n  boxlog demo\n  sudo boxlog run -- sh -c \'boxlog step "hello"\'');

for (const { flag, about, variable, usual } of Object.values(SETTINGS)) {
  program.option(flag, `${about} (${variable}${usual && `, default ${usual}`})`);
}
program.option('--no-isolation', 'for development: run a core without root, and its tasks as the same user');

const GROUPS = {
  Run: [agents, run, attach, serve],
  Read: [tasks, log, search, cost, quota, integrity, proofs, archive, mcp],
  Decide: [decide, files],
  'Set up': [doctor, setup, homes, people, trust, completion],
};
for (const [heading, modules] of Object.entries(GROUPS)) {
  program.commandsGroup(`${heading}:`);
  for (const { register } of modules) register(program);
}

// These are programs of their own, which core/clients/bin.ts starts. They stand here only for the help.
program.commandsGroup('Inside a task:');
program.command('step <text>').description('log a step');
program.command('hook').description("log Claude Code's tool calls, as its hook");

// An unset shell variable gives an empty word, which in a path would name another route.
program.hook('preAction', async (_program, command) => {
  const empty = command.registeredArguments.find((_, at) => command.args[at] === '');
  if (empty) throw new Error(`The ${empty.name()} is empty.`);
  for (const flag of ['task', 'continue']) {
    if (command.opts()[flag] === '') throw new Error(`The id after --${flag} is empty.`);
  }
  await resolveTaskIds(command);
});

// A reader such as `head` has seen enough. That turns no failure into a success.
process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? process.exitCode : 1));

/** Puts an error that has a better remedy in the place of a general one. */
function explain(error: unknown): unknown {
  const isNoCore = error instanceof NoCore && !process.env.BOX_URL?.trim();
  if (!isNoCore && codeOf(error) !== 'EACCES') return error;
  const { home } = readSettings(program.opts());
  if (!isNoCore) return String((error as NodeJS.ErrnoException).path).startsWith(home.root) ? home.outOfReach() : error;
  const service = serviceFor(home);
  return service ? serviceIsDown(home, service) : error;
}

try {
  await program.parseAsync(withAgentArguments(program, process.argv));
} catch (error) {
  warn(messageOf(explain(error)));
  process.exit(1);
}
