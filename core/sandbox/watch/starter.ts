// The program of a thread that starts one worker and ends. A filter can't be taken off again, and each task needs its own.
import { once } from 'node:events';
import { type MessagePort, parentPort } from 'node:worker_threads';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { loadLibc } from '../../system/libc.ts';
import { spawnProcess } from '../../system/spawn.ts';
import { within } from '../namespaces.ts';
import { takeFilter } from '../seccomp.ts';
import type { StartNews, StartOrder } from './messages.ts';

const main = parentPort as MessagePort;
const tell = (news: StartNews) => main.postMessage(news);

loadLibc();
main.once('message', async ({ argv, options, holder, filter }: StartOrder) => {
  try {
    const listener = takeFilter(filter);
    tell({ listener });
    // Until its first answer, the child holds every descriptor of the core. The main thread may be waiting for one of
    // them to close, as it does when it starts a process, so the watcher must have the listener before there is a child.
    await once(main, 'message');
    // A child that held its own listener would wait for that answer for ever if the core died now.
    const closing = { ...options, close: [listener] };
    tell({ pid: within(holder, 'pid_for_children', () => spawnProcess(argv, closing)) });
  } catch (error) {
    tell({ message: messageOf(error), code: codeOf(error) });
  }
});
