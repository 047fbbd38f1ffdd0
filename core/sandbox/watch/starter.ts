// The program of a thread that starts one worker and ends. A filter can't be taken off again, and each task needs its own.
import { parentPort } from 'node:worker_threads';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { spawnProcess } from '../../system/spawn.ts';
import { within } from '../namespaces.ts';
import { takeFilter } from '../seccomp.ts';
import type { StartNews, StartOrder } from './messages.ts';

const tell = (news: StartNews) => parentPort?.postMessage(news);

parentPort?.once('message', ({ argv, options, holder, filter }: StartOrder) => {
  try {
    const listener = takeFilter(filter);
    tell({ listener });
    // A child that held its own listener would wait for an answer for ever if the core died now.
    const closing = { ...options, close: [listener] };
    tell({ pid: within(holder, 'pid_for_children', () => spawnProcess(argv, closing)) });
  } catch (error) {
    tell({ message: messageOf(error), code: codeOf(error) });
  }
});
