import { Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { readSettings, SETTINGS } from '../../system/settings.ts';
import { NoCore } from '../admin.ts';
import { serviceFor, serviceIsDown } from '../service.ts';
import { withAgentArguments } from './agents/arguments.ts';
import { warn } from './output.ts';
import { resolveTaskIds } from './task-id.ts';

function createProgram(): Command {
  const program = new Command('boxlog')
    .description('A durable, hash-chained record of what untrusted agents do.')
    .version(manifest.version)
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('(add --help for usage)')
    .addHelpText('after', '\nStart with:\n  boxlog demo\n  sudo boxlog run -- sh -c \'boxlog step "hello"\'');
  for (const { flag, about, variable, usual } of Object.values(SETTINGS)) {
    program.option(flag, `${about} (${variable}${usual && `, default ${usual}`})`);
  }
  program.option('--no-isolation', 'for development: run a core without root, and its tasks as the same user');

  // An unset shell variable gives an empty word, which in a path would name another route.
  return program.hook('preAction', async (_program, command) => {
    const empty = command.registeredArguments.find((_, at) => command.args[at] === '');
    if (empty) throw new Error(`The ${empty.name()} is empty.`);
    for (const flag of ['task', 'continue']) {
      if (command.opts()[flag] === '') throw new Error(`The id after --${flag} is empty.`);
    }
    await resolveTaskIds(command);
  });
}

/** Puts an error that has a better remedy in the place of a general one. */
function explain(error: unknown, program: Command): unknown {
  const isNoCore = error instanceof NoCore && !process.env.BOX_URL?.trim();
  if (!isNoCore && codeOf(error) !== 'EACCES') return error;
  const { home } = readSettings(program.opts());
  if (!isNoCore) return String((error as NodeJS.ErrnoException).path).startsWith(home.root) ? home.outOfReach() : error;
  const service = serviceFor(home);
  return service ? serviceIsDown(home, service) : error;
}

/** Runs the command line with the commands that `register` adds. */
export async function main(register: (program: Command) => void): Promise<void> {
  const program = createProgram();
  register(program);
  // EPIPE means that a reader such as `head` has seen enough, so the command ends with the exit code that it already
  // had.
  process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? process.exitCode : 1));
  try {
    await program.parseAsync(withAgentArguments(program, process.argv));
  } catch (error) {
    warn(messageOf(explain(error, program)));
    process.exit(1);
  }
}
