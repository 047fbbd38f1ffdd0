import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { codeOf } from '../../../shared/errors.ts';
import { isObject } from '../../../shared/objects.ts';

/** One run of an agent. */
export interface Session<Event> {
  command: string[];
  /** Added to the task's own environment. */
  env?: Record<string, string> | Promise<Record<string, string>>;
  /**
   * For an agent that prints its events as lines of JSON: records one, and prints what the user would have seen of it.
   * It is called for one event at a time. Without this the agent has the output to itself, and only its hooks report.
   */
  read?(event: Event, line: string): Promise<void>;
  /** Prints what the agent would have kept for last. */
  end?(): Promise<void>;
}

export async function print(line: string): Promise<void> {
  if (!process.stdout.write(`${line}\n`)) await once(process.stdout, 'drain');
}

/** Only a line feed ends a line: readline would also split at U+2028, which JSON allows inside a string. */
async function* lines(stream: Readable): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    const parts = chunk.split('\n');
    parts[0] = unfinished + parts[0];
    unfinished = parts.pop();
    yield* parts;
  }
  if (unfinished) yield unfinished;
}

function eventOf(line: string): unknown {
  try {
    const value = JSON.parse(line);
    return isObject(value) && typeof value.type === 'string' ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Runs the agent until it has ended and all it printed is recorded. Resolves to the exit code a shell would give. */
export async function runAgent(session: Session<never>): Promise<number> {
  const [program = '', ...args] = session.command;
  const child = spawn(program, args, {
    env: { ...process.env, ...(await session.env) },
    stdio: ['inherit', session.read ? 'pipe' : 'inherit', 'inherit'],
  });
  try {
    await once(child, 'spawn');
  } catch (error) {
    const missing = codeOf(error) === 'ENOENT';
    process.stderr.write(`The program ${program} ${missing ? 'was not found' : `can't be run (${codeOf(error)})`}.\n`);
    return missing ? 127 : 126;
  }
  const exited = once(child, 'exit') as Promise<[number, null] | [null, NodeJS.Signals]>;
  // The agent decides how to stop, so that its last messages and its cost still arrive.
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  // A terminal sends these to the agent too, which would take a second one for an order to quit.
  for (const signal of ['SIGINT', 'SIGQUIT'] as const) process.on(signal, () => isatty(0) || child.kill(signal));
  process.on('exit', () => child.kill());

  for await (const line of child.stdout ? lines(child.stdout) : []) {
    const event = eventOf(line);
    await (event ? session.read?.(event as never, line) : print(line));
  }
  await session.end?.();
  const [code, signal] = await exited;
  return signal === null ? code : 128 + constants.signals[signal];
}
