import type { Command } from 'commander';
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

const GROUPS = {
  Run: [agents, run, attach, serve],
  Read: [tasks, log, search, cost, quota, integrity, proofs, archive, mcp],
  Decide: [decide, files],
  'Set up': [doctor, setup, homes, people, trust, completion],
};

/** Every command, under the headings of the help. */
export function register(program: Command): void {
  for (const [heading, modules] of Object.entries(GROUPS)) {
    program.commandsGroup(`${heading}:`);
    for (const { register } of modules) register(program);
  }

  // These are programs of their own, which core/clients/bin.ts starts. They stand here only for the help.
  program.commandsGroup('Inside a task:');
  program.command('step <text>').description('log a step');
  program.command('hook').description("log Claude Code's tool calls, as its hook");
}
