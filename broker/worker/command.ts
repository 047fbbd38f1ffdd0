import { messageOf } from '../../shared/errors.ts';
import { parseJson } from '../../shared/json/parse.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import { type ClientOptions, Connection } from './connection.ts';
import { nodeTransport } from './transport/node.ts';

/**
 * Runs one of the commands that work inside a task. With `--help` it prints `help` instead. An error ends the process
 * with `failureCode` and one line on standard error, which becomes the task's `error` if the worker stops there.
 */
export function runCommand(help: string, main: (args: string[]) => Promise<void>, failureCode = 1): void {
  const args = process.argv.slice(2);
  const own = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  if (own.includes('--help') || own.includes('-h')) {
    process.stdout.write(help);
    return;
  }
  const fail = (error: unknown) => {
    process.stderr.write(`${messageOf(error)}\n`, () => process.exit(failureCode));
  };
  process.on('uncaughtException', fail);
  main(args).catch(fail);
}

/** Throws, saying what to do, outside a task. */
export function connect(options?: ClientOptions): Connection {
  return new Connection(nodeTransport, options);
}

/** All of standard input, as text. Rejects once it passes `limitBytes`. */
export async function readInput(limitBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > limitBytes) throw new Error(`Standard input is over the limit of ${limitBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** Parses JSON and keeps its numbers exact. The error names `what` it was and does not quote it. */
export function fromJson(text: string, what: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(messageOf(error).replace(/^The (body|JSON)/, what));
  }
}

const writer = new JsonWriter(new Scrubber([]));

/** Writes what `fromJson` read, numbers as they were. */
export function toJson(value: unknown): string {
  return writer.write(value);
}
