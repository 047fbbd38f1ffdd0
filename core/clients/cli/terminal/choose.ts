import { setTimeout as sleep } from 'node:timers/promises';

/** Keys that come this soon after a question were meant for what was on the screen before it. */
const DEAF_MS = 500;

/**
 * Asks until a whole line is one of the `choices` or its first letter. Anything else is no answer, so neither stray
 * keys nor a terminal's reply to a task can be one. Undefined after Ctrl-C or Ctrl-D, or once the signal aborts.
 */
export async function choose<Choice extends string>(
  question: string,
  choices: Choice[],
  signal?: AbortSignal,
): Promise<Choice | undefined> {
  const { stdin: input, stderr: output } = process;
  // Raw mode also brings out a line that was begun and not entered.
  input.setRawMode(true).resume();
  await sleep(DEAF_MS);
  const prompt = `${question} [${choices.map((choice) => choice[0]).join('/')}] `;
  // Loaded only now, since most runs ask nothing.
  const { createInterface } = process.getBuiltinModule('node:readline');
  // It reads single keys, so Ctrl-D ends only the question, and not the input that a task still needs.
  const lines = createInterface({ input, output, prompt, signal, terminal: true, historySize: 0 });
  try {
    lines.prompt();
    for await (const line of lines) {
      const chosen = choices.find((choice) => [choice, choice[0]].includes(line.trim().toLowerCase()));
      if (chosen) return chosen;
      output.write(`Type one of ${choices.join(', ')}, or its first letter, and then Enter.\n`);
      lines.prompt();
    }
  } finally {
    lines.close();
  }
  output.write('\n');
  return undefined;
}
