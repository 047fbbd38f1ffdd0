// `boxlog step --lines`

import type { Refusal } from '../../shared/errors.ts';
import { KIB, LARGE_BODY_BYTES, STREAM_LINES } from '../../shared/limits.ts';
import { LineSplitter, type SplitLine, TOO_LONG } from '../../shared/line-splitter.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { toJson } from './command.ts';
import type { Connection } from './connection.ts';
import { freshKey } from './keys.ts';

/**
 * A request this small reaches the broker in one piece. So if the box is paused, it refuses every step from some line
 * on, and sending them again keeps their order.
 */
const REQUEST_BYTES = 24 * KIB;

export interface LineOptions {
  data: unknown;
  /** Each step's key is this and its line's number. */
  key: string | undefined;
  /** Called for each line that is not blank, with the event as logged or the reason why it was not. */
  onAnswer(lineNumber: number, answer: string | Refusal): void;
}

/** The lines of `input`, in batches as they arrive. */
async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<Iterable<SplitLine>> {
  const splitter = new LineSplitter(LARGE_BODY_BYTES);
  for await (const chunk of input) yield splitter.push(chunk);
  yield splitter.end();
}

/** Logs each line of text that is not blank as a step, in order. Rejects if the broker stays away or paused. */
export async function logLines(connection: Connection, input: AsyncIterable<Buffer>, options: LineOptions) {
  const { data, key = freshKey(), onAnswer } = options;
  const utf8 = new TextDecoder();
  let batch: { number: number; step: string }[] = [];
  let bytes = 0;
  const send = async (): Promise<void> => {
    if (batch.length === 0) return;
    const answers = await connection.sendSteps(batch.map(({ step }) => step));
    for (const [index, { number }] of batch.entries()) onAnswer(number, answers[index] as string | Refusal);
    [batch, bytes] = [[], 0];
  };
  let number = 0;
  for await (const lines of linesOf(input)) {
    for (const line of lines) {
      number++;
      if (line === TOO_LONG) {
        await send();
        onAnswer(number, tooLarge('The line', LARGE_BODY_BYTES));
        continue;
      }
      const text = utf8.decode(line);
      if (text.trim() === '') continue;
      const step = toJson({ text, data, key: `${key}.${number}` });
      const stepBytes = Buffer.byteLength(step) + 1;
      if (bytes + stepBytes > REQUEST_BYTES || batch.length === STREAM_LINES) await send();
      batch.push({ number, step });
      bytes += stepBytes;
    }
    await send();
  }
}
