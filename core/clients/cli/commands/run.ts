import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import type { Task } from '../../../../shared/events.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import { Admin } from '../../admin.ts';
import { AGENTS } from '../agents/known.ts';
import { printViewWarnings, whileShowingProgress } from '../file-notices.ts';
import { dataCommand, parseAmount, parseDuration, parseSize, parseWhole, settingsOf } from '../options.ts';
import { print, report, warn } from '../output.ts';
import { applyProjectFile } from '../project/index.ts';
import { type Ending, openRun } from '../run/attached.ts';
import { earlierTask } from '../run/earlier.ts';
import { warnUnconfined } from '../run/notices.ts';
import { type RunOptions, specOf } from '../run/spec.ts';
import { connectOrStart } from '../start.ts';

const NEEDS_DASHES = "Put boxlog's flags first, then -- and the command: boxlog run --folder . -- COMMAND";

const list = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim()),
];
const each = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const paths = (value: string, earlier: string[] = []): string[] => [...earlier, resolve(value)];

function variables(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [name = '', ...rest] = text.split('=');
  const value = rest.length > 0 ? rest.join('=') : process.env[name];
  if (value === undefined) throw new InvalidArgumentError('Give NAME=value, or the name of a variable that is set.');
  return { ...earlier, [name]: value };
}

/** Changes the spec before it is sent, and may give a seed for the task's home. */
type Prepare = (spec: SpecInput, admin: Admin, earlier: Task | undefined) => Promise<string | undefined>;

/** Runs a task by the flags of a command that has `addTaskOptions`. Undefined if it was started detached. */
export async function runTask(argv: string[], command: Command, prepare?: Prepare): Promise<Ending | undefined> {
  const options = command.opts<RunOptions>();
  const settings = settingsOf(command);
  const wantsIsolation = settings.isolated && !options.external;
  const admin = new Admin(settings.home);
  const open = () => connectOrStart(settings).then(() => (options.detach ? undefined : openRun(admin)));
  // Where a core is up, the connection that the run needs anyway shows that.
  const attached = await (options.detach ? open() : openRun(admin).catch(open));
  const earlier = options.continue ? await earlierTask(admin, options.continue) : undefined;
  if (options.folder !== undefined && !earlier) attached?.announce(options);
  const spec = await specOf(argv, options, earlier);
  const seed = await prepare?.(spec, admin, earlier);
  if (earlier?.folder)
    warn(
      `This goes on from the files of task ${earlier.id}, so it does not see your later edits in ${earlier.folder}.`,
    );
  if (!attached) {
    if (wantsIsolation && !(await admin.get<Status>('/api/status')).isolated) warnUnconfined();
    const task = await whileShowingProgress(admin, spec, admin.post<Task>('/api/tasks', spec));
    await printViewWarnings(admin, task);
    report(options, task, ({ id }) => print(id));
    return undefined;
  }
  return attached.start(spec, { argv, env: options.env, json: options.json, seed, wantsIsolation });
}

async function run(typed: string[], options: RunOptions, command: Command): Promise<void> {
  await applyProjectFile(command);
  const argv = typed.length > 0 ? typed : (options.command ?? []);
  if (argv.length === 0 && options.continue === undefined) throw new Error(`Name a command. ${NEEDS_DASHES}`);
  // With no `--`, a flag that was meant for the program may have been taken as one of boxlog's.
  if (typed.length > 0 && !isDeepStrictEqual(process.argv.slice(-typed.length), typed)) throw new Error(NEEDS_DASHES);
  const ending = await runTask(argv, command);
  if (ending) process.exit(ending.code);
}

const EXAMPLES = `
Examples:
  sudo boxlog run -- ./agent.sh
  sudo boxlog run --folder . --host github.com -- python3 agent.py
  sudo boxlog run --folder . --agent claude -- claude -p "fix the tests"
  sudo boxlog run --continue last -- claude -p --continue "now the docs"`;

/** The flags that `run`, `claude` and `codex` share. */
export function addTaskOptions(command: Command): Command {
  return command
    .option('--title <text>', 'what to call it (default: the command)')
    .option('--prompt <text>', 'its prompt, which it can read from GET /task')
    .option('--source <name>', 'who started it, for the log', 'cli')
    .option('--env <name=value>', 'a variable for it; logged, so never a secret (repeatable)', variables)
    .option('--folder <path>', 'work on a private view of this folder; then diff, keep or undo', (path) =>
      resolve(path),
    )
    .option('--hide <path>', 'a path or glob in the folder that it does not see (repeatable)', each)
    .option('--continue <id>', "start with an ended task's files, git state and home, and its flags as the defaults")
    .option('--workspace <name>', 'work on this workspace, on top of its done tasks')
    .option('--mount <path>', 'a path that it may read (repeatable)', paths)
    .option('--toolchain <path>', 'an installation that it may read, without its credential files (repeatable)', paths)
    .option('--no-toolchains', 'leave out your PATH and the toolchains on it')
    .option('--profile <name>', "take this profile of the folder's boxlog.json")
    .option('--host <name[:port]>', 'a host that it may reach; *.domain too (repeatable)', list)
    .option('--ask-hosts', 'ask a person when it wants a public host that is not listed')
    .option('--no-ask-hosts', 'refuse such a host at once')
    .option('--publish <port[:inside]>', "show a server of its own on this machine's loopback (repeatable)", list)
    .option('--task-home <name>', 'a home that lasts between your tasks')
    .option('--tty', 'give it a terminal (default: if your input and output are terminals)')
    .option('--no-tty', 'give it pipes')
    .option('--upstream <name>', 'a service that it may call without holding the key (repeatable)', list)
    .option('--tool <name>', 'a tool that it may call (repeatable)', list)
    .option('--budget-cents <cents>', 'what tools may spend before a person is asked (default: 100)', parseAmount)
    .option(
      '--model-budget-cents <cents>',
      'what models may cost before a person is asked (default: --budget-cents, or 1000)',
      parseAmount,
    )
    .option(
      '--model-tool <name>',
      "a tool of the model's service that it may use, such as web_search (repeatable)",
      list,
    )
    .option('--no-content', "leave prompts, answers and programs' arguments out of the log")
    .option('--no-programs', 'do not log the programs that it starts')
    .option('--otel', 'log the tools and agents in its OpenTelemetry traces')
    .option('--no-otel', 'leave its traces alone')
    .option('--quota <size>', 'what it may log in all (default: 20MB)', parseSize)
    .option('--step-limit <size>', 'the largest step (default: 64KB)', parseSize)
    .option('--disk <size>', 'what it may write (default: 5GB)', parseSize)
    .option('--memory <size>', 'its memory (default: 2GB)', parseSize)
    .option('--processes <count>', 'its processes and threads (default: 512)', parseWhole)
    .option('--timeout <duration>', 'fail it after this long, such as 90s or 2h', parseDuration)
    .option('--resume', 'start it again after a restart of the core');
}

export function register(program: Command): void {
  const confined = [
    'agent',
    'folder',
    'workspace',
    'mount',
    'toolchain',
    'host',
    'upstream',
    'disk',
    'memory',
    'processes',
    'hide',
    'continue',
    'askHosts',
    'publish',
    'taskHome',
  ];
  addTaskOptions(
    dataCommand(program, 'run [command...]', 'run a command as a task, starting a core if none is running'),
  )
    .showHelpAfterError(`(${NEEDS_DASHES})`)
    .usage('[options] -- <command...>')
    .addOption(
      new Option('--agent <name>', "record this agent's messages, tools and cost").choices(Object.keys(AGENTS)),
    )
    .option('--detach', 'print its id and return')
    .addOption(
      new Option('--external', 'run it as you, unconfined, with a broker beside it').conflicts([...confined, 'detach']),
    )
    .option('--uid <number>', 'with --external: who owns the socket (default: you)', parseWhole)
    .addHelpText('after', EXAMPLES)
    .action(run);
}
