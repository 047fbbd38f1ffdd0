// Turns the flags and the command of `boxlog run` into a spec.

import { basename } from 'node:path';
import type { Task } from '../../../../shared/events.ts';
import { withoutPasswords } from '../../../../shared/scrub/arguments.ts';
import type { SpecInput } from '../../../../shared/spec.ts';
import { AGENTS, type AgentName } from '../agents/known.ts';
import type { JsonOption } from '../options.ts';
import { isInteractive } from '../terminal/raw-mode.ts';
import { gitIdentity } from './git-identity.ts';
import { placeCommand, type ToolchainOptions } from './program.ts';

export interface RunOptions extends JsonOption, ToolchainOptions {
  /** These two have no flag, and come from boxlog.json. */
  command?: string[];
  git?: SpecInput['git'];
  title?: string;
  prompt?: string;
  source: string;
  env?: Record<string, string>;
  tool?: string[];
  budgetCents?: number;
  modelBudgetCents?: number;
  modelTool?: string[];
  content: boolean;
  programs: boolean;
  otel?: boolean;
  hide?: string[];
  continue?: string;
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
  agent?: AgentName;
  tty?: boolean;
  taskHome?: string;
  askHosts?: boolean;
  publish?: string[];
  detach?: boolean;
  external?: boolean;
  uid?: number;
}

/** A follow-up that runs the same agent again is recorded as the first run was. */
function agentOf(earlier: Task | undefined, program: string): AgentName | undefined {
  const [boxlog, verb, agent, , earlierProgram = ''] = earlier?.command ?? [];
  const isSame = boxlog === 'boxlog' && verb === 'agent' && basename(earlierProgram) === basename(program);
  return isSame ? (agent as AgentName) : undefined;
}

function commandOf(argv: string[], options: RunOptions, earlier: Task | undefined): Partial<SpecInput> {
  const { folder = earlier?.folder, workspace = earlier?.workspace, upstream = earlier?.upstreams ?? [] } = options;
  const mounts = [...(earlier?.mounts ?? []), ...(options.mount ?? [])];
  const [name] = argv;
  const { command, ...placed } = placeCommand(argv, { folder, workspace, mounts }, options, earlier?.toolchains);
  if (name === undefined) return { ...placed, upstreams: upstream };
  const agent = options.agent ?? agentOf(earlier, name);
  return {
    ...placed,
    command: agent ? ['boxlog', 'agent', agent, '--', ...command] : command,
    upstreams: agent ? [...new Set([...upstream, AGENTS[agent].upstream])] : upstream,
  };
}

/** What no flag sets is left undefined, so that the core takes it from the `earlier` task, or from its defaults. */
export async function specOf(argv: string[], options: RunOptions, earlier: Task | undefined): Promise<SpecInput> {
  // The core gets no command for an external task, so it could not tell which words of the title are passwords.
  const words = options.external ? withoutPasswords(argv[0] ?? '', argv) : argv;
  const common = {
    // The core shortens it. Cut here, the start of a secret would no longer be recognised.
    title: options.title ?? (words.join(' ') || earlier?.title || ''),
    prompt: options.prompt,
    source: options.source,
    tools: options.tool,
    budgetCents: options.budgetCents,
    modelBudgetCents: options.modelBudgetCents,
    modelTools: options.modelTool,
    record: { content: options.content ? undefined : false, programs: options.programs ? undefined : false },
    otel: options.otel,
    timeoutSeconds: options.timeout,
    resume: options.resume ?? earlier?.resume ?? false,
    quota: { totalBytes: options.quota, stepBytes: options.stepLimit },
    limits: { diskBytes: options.disk, memoryBytes: options.memory, processes: options.processes },
    folder: options.folder,
    workspace: options.workspace,
    hosts: options.host,
  };
  if (options.external) return { ...common, worker: 'external', uid: options.uid ?? process.getuid?.() };
  // Git is started first, so that it runs while the toolchains are looked for.
  const [git, command] = await Promise.all([
    options.git ?? (options.folder === undefined ? undefined : gitIdentity(options.folder)),
    Promise.resolve().then(() => commandOf(argv, options, earlier)),
  ]);
  return {
    ...common,
    ...command,
    env: options.env,
    terminal: options.tty ?? (!options.detach && isInteractive()),
    home: options.taskHome,
    askHosts: options.askHosts,
    publish: options.publish,
    uid: options.uid,
    // What an earlier run was not to see stays hidden.
    hide: options.hide && [...(earlier?.hide ?? []), ...options.hide],
    continues: earlier?.id,
    git,
  };
}
