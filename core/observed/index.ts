import type { LiveTask } from '../state/live-task.ts';
import { type ObserverParts, TaskObserver } from './task-observer.ts';

export type { TaskObserver };

/** Gives each live task its one observer. */
export class Observers {
  private readonly observers = new WeakMap<LiveTask, TaskObserver>();
  private readonly parts: ObserverParts;

  constructor(parts: ObserverParts) {
    this.parts = parts;
  }

  of(task: LiveTask): TaskObserver {
    let observer = this.observers.get(task);
    if (!observer) {
      observer = new TaskObserver(task, this.parts);
      this.observers.set(task, observer);
    }
    return observer;
  }
}
