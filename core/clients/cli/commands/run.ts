import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Task } from '../../../../shared/events.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import { dataCommand, type JsonOption, parseAmount, parseSize, parseWhole, settingsOf } from '../options.ts';
import { print, report } from '../output.ts';
import { runAttached } from '../run/attached.ts';
import { warnIfUnconfined } from '../run/notices.ts';
import { locateProgram, locateScript } from '../run/program.ts';
import { connectOrStart } from '../start.ts';

const AGENT_UPSTREAMS = { claude: 'anthropic', codex: 'openai' };
const TITLE_CHARS = 80;
const NEEDS_DASHES = "Put boxlog's flags first, then -- and the command: boxlog run --folder . -- COMMAND";

interface Options extends JsonOption {
  title?: string;
  prompt?: string;
  source: string;
  env?: Record<string, string>;
  tool?: string[];
  budgetCents?: number;
  timeout?: number;
  resume?: boolean;
  quota?: number;
  stepLimit?: number;
  workspace?: string;
  folder?: string;
  mount?: string[];
  host?: string[];
  upstream?: string[];
  disk?: number;
  memory?: number;
  processes?: number;
  agent?: keyof typeof AGENT_UPSTREAMS;
  detach?: boolean;
  external?: boolean;
  uid?: number;
}

const list = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim()),
];
const paths = (value: string, earlier: string[] = []): string[] => [...earlier, resolve(value)];

function variables(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [name = '', ...rest] = text.split('=');
  const value = rest.length > 0 ? rest.join('=') : process.env[name];
  if (value === undefined) throw new InvalidArgumentError('Give NAME=value, or the name of a variable that is set.');
  return { ...earlier, [name]: value };
}

function specOf(argv: string[], options: Options): SpecInput {
  const { agent, external, folder, workspace, mount = [], upstream = [] } = options;
  const words = argv.join(' ');
  const common = {
    // Never cut short, since the start of a secret would no longer be recognised.
    title: options.title ?? (words.length <= TITLE_CHARS ? words : `${argv[0]} …`),
    prompt: options.prompt,
    source: options.source,
    tools: options.tool,
    budgetCents: options.budgetCents,
    timeoutSeconds: options.timeout,
    resume: options.resume ?? false,
    quota: { totalBytes: options.quota, stepBytes: options.stepLimit },
    limits: { diskBytes: options.disk, memoryBytes: options.memory, processes: options.processes },
    folder,
    workspace,
    hosts: options.host,
  };
  if (external) return { ...common, worker: 'external', uid: options.uid ?? process.getuid?.() };
  const program = locateProgram(argv[0] as string, { folder, workspace, mounts: mount });
  const script = locateScript(argv, { folder, workspace, mounts: [...mount, ...program.mounts] });
  const command = script ? [program.path, script.path, ...argv.slice(2)] : [program.path, ...argv.slice(1)];
  return {
    ...common,
    command: agent ? ['boxlog', 'agent', agent, '--', ...command] : command,
    env: options.env,
    uid: options.uid,
    mounts: [...mount, ...program.mounts, ...(script?.mounts ?? [])],
    upstreams: agent ? [...new Set([...upstream, AGENT_UPSTREAMS[agent]])] : upstream,
  };
}

async function run(argv: string[], options: Options, command: Command): Promise<void> {
  // With no `--`, a flag that was meant for the program may have been taken as one of boxlog's.
  if (!isDeepStrictEqual(process.argv.slice(-argv.length), argv)) throw new Error(NEEDS_DASHES);
  const spec = specOf(argv, options);
  const settings = settingsOf(command);
  const admin = await connectOrStart(settings);
  if (settings.isolated && !options.external) await warnIfUnconfined(admin);
  if (options.detach) return report(options, await admin.post<Task>('/api/tasks', spec), ({ id }) => print(id));
  process.exit(await runAttached(admin, spec, { argv, env: options.env, json: options.json }));
}

const EXAMPLES = `
Examples:
  sudo boxlog run -- ./agent.sh
  sudo boxlog run --folder . --host github.com -- python3 agent.py
  sudo boxlog run --folder . --agent claude -- claude -p "fix the tests"`;

export function register(program: Command): void {
  const confined = ['agent', 'folder', 'workspace', 'mount', 'host', 'upstream', 'disk', 'memory', 'processes'];
  dataCommand(program, 'run <command...>', 'run a command as a task, starting a core if none is running')
    .showHelpAfterError(`(${NEEDS_DASHES})`)
    .usage('[options] -- <command...>')
    .option('--title <text>', 'what to call it (default: the command)')
    .option('--prompt <text>', 'its prompt, which it can read from GET /task')
    .option('--source <name>', 'who started it, for the log', 'cli')
    .option('--env <name=value>', 'a variable for it; logged, so never a secret (repeatable)', variables)
    .option('--folder <path>', 'work on a private view of this folder; then diff, keep or undo', (path) =>
      resolve(path),
    )
    .option('--workspace <name>', 'work on this workspace, on top of its done tasks')
    .option('--mount <path>', 'a path that it may read (repeatable)', paths)
    .option('--host <name[:port]>', 'a host that it may reach; *.domain too (repeatable)', list)
    .option('--upstream <name>', 'a service that it may call without holding the key (repeatable)', list)
    .addOption(
      new Option('--agent <name>', "record this agent's messages, tools and cost").choices(
        Object.keys(AGENT_UPSTREAMS),
      ),
    )
    .option('--tool <name>', 'a tool that it may call (repeatable)', list)
    .option('--budget-cents <cents>', 'what tools may spend before a person is asked (default: 100)', parseAmount)
    .option('--quota <size>', 'what it may log in all (default: 20MB)', parseSize)
    .option('--step-limit <size>', 'the largest step (default: 64KB)', parseSize)
    .option('--disk <size>', 'what it may write (default: 5GB)', parseSize)
    .option('--memory <size>', 'its memory (default: 2GB)', parseSize)
    .option('--processes <count>', 'its processes and threads (default: 512)', parseWhole)
    .option('--timeout <seconds>', 'fail it after this long', parseAmount)
    .option('--resume', 'start it again after a restart of the core')
    .option('--detach', 'print its id and return')
    .addOption(
      new Option('--external', 'run it as you, unconfined, with a broker beside it').conflicts([...confined, 'detach']),
    )
    .option('--uid <number>', 'with --external: who owns the socket (default: you)', parseWhole)
    .addHelpText('after', EXAMPLES)
    .action(run);
}
