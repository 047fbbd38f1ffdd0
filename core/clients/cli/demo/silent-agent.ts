// An agent that tells the box nothing, and would call its model for ever.
import type { TestBox, TestTask } from '../../testing/index.ts';
import { type MockModel, startMockModel } from '../../testing/mock-model.ts';

const COMMANDS = ['ls /', 'uname -s', 'date'];

/** It runs whatever command the model asks for, and sends back the output. */
const AGENT = `
  const messages = [{ role: 'user', content: 'Find out why the build is slow' }];
  for (;;) {
    const reply = await fetch(process.env.ANTHROPIC_BASE_URL + '/v1/messages', {
      method: 'POST',
      headers: { 'x-api-key': process.env.ANTHROPIC_API_KEY },
      body: JSON.stringify({ model: 'claude-sonnet-5', max_tokens: 4000, messages }),
    });
    const { content, error } = await reply.json();
    if (reply.status === 429) continue;
    if (error) process.exit(1);
    const { id, input } = content.at(-1);
    const output = String(process.getBuiltinModule('node:child_process').execSync(input.command));
    const result = { type: 'tool_result', tool_use_id: id, content: output };
    messages.push({ role: 'assistant', content }, { role: 'user', content: [result] });
  }`;

/** A mock on loopback. Give its `vault` to the demo's box, and close it at the end. */
export async function startDemoModel(): Promise<MockModel> {
  const model = await startMockModel();
  model.script = ({ body }) => ({
    say: 'Let me look.',
    tool: 'shell',
    input: { command: COMMANDS[Math.floor(body.messages.length / 2) % COMMANDS.length] },
    usage: { input: 90_000, output: 2000 },
  });
  return model;
}

/** Each call costs 20 cents, so the box asks for more after the third. The task fails once that is denied. */
export function silentAgent(box: TestBox): Promise<TestTask> {
  return box.spawn({
    title: 'Says nothing, and calls a model',
    command: [process.execPath, '--input-type=module', '-e', AGENT],
    upstreams: ['anthropic'],
    modelBudgetCents: 50,
  });
}
