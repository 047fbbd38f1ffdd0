// What the tests that use a real box share.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { type BoxOptions, type Reply, TestBox } from '../core/clients/testing/index.ts';

export { freePort } from '../core/clients/cli/demo/free-port.ts';
export { until } from '../core/clients/testing/index.ts';

export const HIDDEN = '[a vault key]';
export const isRoot = process.getuid?.() === 0;

/** Call in a `describe`: skips its tests, saying why, unless they run as root. */
export function needsRoot(reason: string): void {
  before(function () {
    if (isRoot) return;
    console.log(`    (skipped: ${reason} needs root)`);
    this.skip();
  });
}

/** Call in a test or hook with its `this`: skips it, saying why, unless the program is installed. */
export function needsProgram(test: Mocha.Context, program: string): void {
  if (!spawnSync(program, ['--version']).error) return;
  console.log(`    (skipped: ${program} is not installed)`);
  test.skip();
}

/** Call in a `describe`: `defer(undo)` then has `undo` run after the test or hook in hand, the latest first. */
export function cleanups(when: Mocha.HookFunction = afterEach): (undo: () => unknown) => void {
  const pending: (() => unknown)[] = [];
  when(async () => {
    for (const undo of pending.splice(0).reverse()) await undo();
  });
  return (undo) => void pending.push(undo);
}

/** Call in a `describe`. `make` gives a box whose core is not yet started, `start` a running one; both are closed after each test. */
export function boxes(when: Mocha.HookFunction = afterEach) {
  const defer = cleanups(when);
  const make = (options?: BoxOptions): TestBox => {
    const box = new TestBox(options);
    defer(() => box.close());
    return box;
  };
  return { make, start: (options?: BoxOptions): Promise<TestBox> => make(options).start() };
}

/** Call in a `describe`: one running box for all its tests. Use it only inside tests and hooks. */
export function sharedBox(options: BoxOptions | (() => BoxOptions | Promise<BoxOptions>) = {}): TestBox {
  const { start } = boxes(after);
  let box: TestBox;
  before(async () => {
    box = await start(typeof options === 'function' ? await options() : options);
  });
  return new Proxy({} as TestBox, {
    get(_, name) {
      const value = Reflect.get(box, name);
      return typeof value === 'function' ? value.bind(box) : value;
    },
  });
}

/** Call in a `describe`: gives a maker of temporary folders, which any user may enter and which are removed after the suite. */
export function folders(): () => string {
  const defer = cleanups(after);
  return () => {
    const folder = mkdtempSync('/tmp/boxlog-test-');
    chmodSync(folder, 0o755);
    defer(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  };
}

export const sha256 = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');

export const logPath = ({ home }: { home: string }): string => join(home, 'log.jsonl');

export const logText = (box: { home: string }): string => readFileSync(logPath(box), 'utf8');

/** The events of `log.jsonl`. Fails unless every line is whole, numbered and chained. It uses none of the product's code. */
// biome-ignore lint/suspicious/noExplicitAny: a test reads whatever it expects from an event
export function readLog(box: { home: string }): any[] {
  const lines = logText(box).split('\n');
  expect(lines.pop(), 'bytes after the last newline').to.equal('');
  return lines.map((line, index) => {
    const event = JSON.parse(line);
    expect(event.seq, 'seq').to.equal(index + 1);
    expect(event.prev, `prev of line ${index + 1}`).to.equal(index ? sha256(lines[index - 1] ?? '') : '0'.repeat(64));
    return event;
  });
}

/** The text of a log of these events, each given its `seq`, `at` and `prev`. */
export function chained(events: object[]): string {
  let prev = '0'.repeat(64);
  const lines = events.map((event, index) => {
    const line = JSON.stringify({ seq: index + 1, at: '2026-01-01T00:00:00.000Z', ...event, prev });
    prev = sha256(line);
    return `${line}\n`;
  });
  return lines.join('');
}

const CODES: Record<number, string> = {
  400: 'bad_request',
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  413: 'too_large',
  429: 'over_quota',
  503: 'unavailable',
  507: 'disk_full',
};

/** Asserts a refusal: its status, that status's usual code (or `code`), and a sentence that matches `says`. */
export function expectRefusal(
  reply: Pick<Reply, 'status' | 'text'>,
  status: number,
  says = /\w/,
  code = CODES[status],
): void {
  expect(reply.status, reply.text.slice(0, 300)).to.equal(status);
  const body = JSON.parse(reply.text);
  expect(body.code).to.equal(code);
  expect(body.error).to.match(says);
}

/** Asserts success, and gives the reply's JSON. */
export function ok(reply: Reply): Reply['json'] {
  expect(reply.status, reply.text.slice(0, 300)).to.equal(200);
  return reply.json;
}
