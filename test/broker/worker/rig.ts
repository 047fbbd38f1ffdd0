import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { DIST } from '../../../core/system/paths.ts';
import { sharedBox } from '../../support.ts';

export const BOXLOG = join(DIST, 'boxlog.cjs');
export const SECRET = 'sk-Zq81vNw3Lr7TbXe05Ykd';

/** One box for the enclosing `describe`, whose approvals turn `pending` quickly. */
export const useBox = () =>
  sharedBox({
    vault: { SOME_KEY: SECRET },
    apps: ['example', join(import.meta.dirname, 'list-app.mjs'), join(import.meta.dirname, 'ids-app.mjs')],
    env: { BOX_APPROVAL_WAIT_MS: '100' },
  });

/** Runs a program as the worker of an external task, or outside any task when there is no socket. */
export async function runAsWorker({ socket }, [program, ...args], input = '') {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, BOX_SOCKET: socket } });
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code, stdout, stderr };
}

export const boxlog = (task, args, input = '') => runAsWorker(task, [process.execPath, BOXLOG, ...args], input);

export const failure = (request) =>
  request.then(
    () => expect.fail('it should have been rejected'),
    (error) => error,
  );
