import { on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** Keys that come this soon after a question were meant for what was on the screen before it. */
const DEAF_MS = 500;

/**
 * Asks until a whole line is one of the `choices` or its first letter. Anything else is no answer, so neither stray
 * keys nor a terminal's reply to a task can be one. Undefined if the input ends or the signal aborts.
 */
export async function choose<Choice extends string>(
  question: string,
  choices: Choice[],
  signal?: AbortSignal,
): Promise<Choice | undefined> {
  const { stdin, stderr } = process;
  const prompt = `${question} [${choices.map((choice) => choice[0]).join('/')}] `;
  try {
    // Raw mode also brings out a line that was begun and not entered.
    stdin.setRawMode(true).resume();
    await sleep(DEAF_MS, undefined, { signal }).finally(() => stdin.setRawMode(false));
    stderr.write(prompt);
    for await (const [typed] of on(stdin, 'data', { signal, close: ['end'] })) {
      const line = String(typed).trim().toLowerCase();
      const chosen = choices.find((choice) => line === choice || line === choice[0]);
      if (chosen) return chosen;
      stderr.write(`Type ${choices.join(', ')}, or its first letter, and then Enter.\n${prompt}`);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    stdin.pause();
  }
  stderr.write('\n');
  return undefined;
}
