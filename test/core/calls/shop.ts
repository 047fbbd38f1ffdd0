import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folders, ok } from '../../support.ts';

const TOOLS = ['pay', 'safePay', 'echo', 'big', 'fail', 'loop', 'secret', 'context', 'confirm', 'safeConfirm'];
export const SHOP_KEY = 'shop-7f3a9c1e55d2b8';

/** Call in a `describe`: gives the options for a box that runs shop.mjs, whose requests wait `waitMs` for an approval. */
export function shopOptions() {
  const folder = folders();
  return (waitMs = 20, env = {}) => {
    // A copy, since a checkout may be writable by its group.
    const app = join(folder(), 'shop.mjs');
    writeFileSync(app, readFileSync(new URL('shop.mjs', import.meta.url)), { mode: 0o600 });
    const vault = { SHOP_KEY, OTHER_KEY: 'other-0123456789' };
    return { apps: [app], vault, env: { BOX_APPROVAL_WAIT_MS: String(waitMs), ...env } };
  };
}

export const shopper = (box, spec = {}) => box.spawn({ tools: TOOLS, ...spec });

export const send = (task, tool, input, key = 'k') => task.post('/call', { tool, input, key });

export const call = async (task, tool, input, key = 'k') => ok(await send(task, tool, input, key));

/** The keys of the task's calls that have really run, once for each run. */
export function runs(box, task): string[] {
  const path = join(box.home, 'runs');
  const all = existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [];
  return all.filter((key) => key.startsWith(task.id)).map((key) => key.slice(task.id.length + 1));
}

export const openGate = (box, gate) => writeFileSync(join(box.home, gate), '');

/** The task's events after its start, each as its state or else its type. */
export const story = async (task) => (await task.events()).slice(2).map((event) => event.state ?? event.type);

export const approvalsOf = async (box, task) => ok(await box.api('GET', `/api/tasks/${task.id}?last=0`)).approvals;
