// Starts a confined worker so that the box sees each program that the task starts, and each address that it dials.
import type { Worker } from 'node:worker_threads';
import { Semaphore } from '../../../shared/semaphore.ts';
import type { SpawnOptions } from '../../system/spawn.ts';
import { TASK_ROOT } from '../inside.ts';
import type { Launch } from '../types.ts';
import type { Steered } from './direct.ts';
import { codeVariables } from './helpers.ts';
import type { StartNews, StartOrder } from './messages.ts';
import type { Observer } from './types.ts';
import { startThread, WatcherLink } from './watcher-link.ts';

/** The next spare thread starts this much later, so that it takes no processor time from the task that is starting. */
const SPARE_AFTER_MS = 100;

export interface WatchPlan {
  holder: number;
  uid: number;
  env: Record<string, string>;
  noPreallocation: boolean;
  steered?: Steered;
}

let watcher: WatcherLink | undefined;
let spare: Worker | undefined;
/**
 * Until its first call is answered, a child holds all of the core's descriptors. Two that started together would keep
 * each other's listener open, and so would wait for ever if the core died.
 */
const oneAtATime = new Semaphore(1);

function liveWatcher(): WatcherLink {
  if (!watcher?.isAlive) watcher = new WatcherLink();
  return watcher;
}

function spareStarter(): Worker {
  // A spare that fails is dropped. If the next one fails too, the task that needs it gets the error.
  spare ??= startThread('starter').once('error', function (this: Worker) {
    if (spare === this) spare = undefined;
  });
  return spare;
}

/** The watch over one run of a task. Its threads get ready while the caller prepares the rest. */
export class TaskWatch {
  private endWatch: (() => void) | undefined;
  private readonly command: string[];
  private readonly observer: Observer;

  constructor({ command, observer }: Launch) {
    this.command = command;
    this.observer = observer;
    liveWatcher();
    spareStarter();
  }

  /** Starts the worker's first program under the filter, as a child of the core, and resolves to its pid. */
  spawn(argv: string[], options: SpawnOptions, plan: WatchPlan): Promise<number> {
    const { holder, noPreallocation } = plan;
    const filter = { watchPrograms: this.observer.wantsPrograms, noPreallocation };
    const order: StartOrder = { argv, options, holder, filter };
    return oneAtATime.run(() => {
      const starter = spareStarter();
      spare = undefined;
      setTimeout(spareStarter, SPARE_AFTER_MS).unref();
      starter.ref();
      starter.postMessage(order);
      return new Promise<number>((resolve, reject) => {
        starter.on('error', reject).on('message', (news: StartNews) => {
          if ('listener' in news) {
            this.begin(news.listener, plan);
            starter.postMessage('watched');
          } else if ('pid' in news) resolve(news.pid);
          else reject(Object.assign(new Error(news.message), { code: news.code }));
        });
      });
    });
  }

  /** For when the task's processes are gone. The observer has been told everything by the time this returns. */
  close(): void {
    this.endWatch?.();
  }

  private begin(listener: number, { holder, uid, env, steered }: WatchPlan): void {
    const given = codeVariables(Object.entries(env).map((pair) => pair.join('=')));
    const root = `/proc/${holder}/root${TASK_ROOT}`;
    const task = {
      listener,
      uid,
      root,
      steered,
      commandWords: this.command.length,
      isStarting: true,
      codeVariables: given,
      found: new Set<string>(),
    };
    this.endWatch = liveWatcher().watch(task, this.observer);
  }
}
