// A job that needs much memory runs in a process of its own. The core stays small, whatever a task has made of its
// files, and a machine that runs out of memory loses that job and not the core.
import { fork } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Worker } from 'node:worker_threads';
import { grant, JobDied, type Message, type Request } from './job.ts';
import { DIST } from './paths.ts';

/** The kernel ends processes with a high score first when memory runs out. */
const OOM_SCORE = '1000';

type Order = Request | { granted: number };

export function startJobProcess() {
  // Detached, so that a Ctrl-C meant for the core lets the job finish as a thread would.
  const child = fork(join(DIST, 'lib/job-process.js'), { serialization: 'advanced', execArgv: [], detached: true });
  // A send fails only if the process is gone, which its `close` event tells.
  return { child, send: (order: Order) => void child.send(order, () => {}) };
}

/** The program of that process. It hands one job to a thread, and passes on what the thread says. */
export function serveOneJob(thread: Worker): void {
  writeFileSync('/proc/self/oom_score_adj', OOM_SCORE);
  const credit = new Int32Array(new SharedArrayBuffer(4));
  // A job must not outlive its core, since the next core takes over its files.
  const die = () => process.kill(process.pid, 'SIGKILL');
  process.on('disconnect', die);
  // The core may have gone while this program was loading.
  if (!process.connected) die();
  process.on('message', (order: Order) => {
    if ('granted' in order) return grant(credit, order.granted);
    if (order.credit) credit.set(order.credit);
    thread.postMessage({ ...order, credit: order.credit && credit, isAlone: true } satisfies Request);
  });
  const tell = (message: Message) => process.send?.(message, () => {});
  thread.on('message', tell).on('error', (error) => tell({ refused: false, message: new JobDied(error).message }));
}
