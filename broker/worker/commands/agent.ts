import { claude } from '../agent/claude.ts';
import { codex } from '../agent/codex.ts';
import { Recorder } from '../agent/recorder.ts';
import { runAgent } from '../agent/run.ts';
import { unpackSeed } from '../agent/seed.ts';
import { runCommand } from '../command.ts';

const HELP = `Usage: boxlog agent claude|codex -- COMMAND...

Runs Claude Code or Codex inside a task, gives it the task's tools, and records its messages,
tool calls, tokens and cost. The answer and the exit code are the agent's own.

From outside a task, use:
  boxlog claude
  boxlog codex
  boxlog run --agent claude -- claude -p "Fix the failing test"
  boxlog run --agent codex -- codex exec "Fix the failing test"
`;

const AGENTS = new Map(Object.entries({ claude, codex }));

runCommand(HELP, async ([name = '', dashes, ...command]) => {
  const agent = AGENTS.get(name);
  if (!agent || dashes !== '--' || command.length === 0) {
    throw new Error('Name the agent and its command, as in: boxlog agent claude -- claude -p "Fix the failing test"');
  }
  unpackSeed();
  const recorder = new Recorder();
  try {
    process.exitCode = await runAgent(agent(command, recorder));
  } finally {
    await recorder.close();
  }
});
