import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { cleanups } from '../../../support.ts';

export const BOXLOG = fileURLToPath(new URL('../../../../dist/boxlog.cjs', import.meta.url));

/** Call in a `describe`: starts programs whose output can be read as it comes, and kills any that outlives its test. */
export function children() {
  const defer = cleanups();
  function start(home: string, [program, ...args]: string[], options = {}) {
    const child = spawn(program, args, { env: { PATH: process.env.PATH, BOX_HOME: home, BOX_PORT: '0' }, ...options });
    const run = { child, stdout: '', stderr: '', ended: once(child, 'close').then(([code]) => ({ ...run, code })) };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        run[name] += text;
      });
    }
    defer(() => child.kill('SIGKILL'));
    return run;
  }
  return {
    start,
    boxlog: ({ home }, ...args: string[]) => start(home, [process.execPath, BOXLOG, ...args]),
    /** In a terminal of 80 columns. The arguments are words of a shell. */
    inTerminal: ({ home }, args: string) =>
      start(home, ['script', '-qec', `stty cols 80; '${process.execPath}' '${BOXLOG}' ${args}`, '/dev/null']),
  };
}

/** What the command printed. Fails unless it succeeded. */
export async function printed(box, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await box.cli(args);
  expect(code, stderr).to.equal(0);
  return stdout;
}

export const printedJson = async (box, ...args: string[]) => JSON.parse(await printed(box, ...args, '--json'));

/** Fails unless the command exits 1 with a message like `says`, and no stack trace. */
export async function expectFailure(box, args: string[], says: RegExp): Promise<void> {
  const { code, stderr } = await box.cli(args);
  expect(stderr, args.join(' '))
    .to.match(says)
    .and.not.match(/^\s+at /m);
  expect(code).to.equal(1);
}
