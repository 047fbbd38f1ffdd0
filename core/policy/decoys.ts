import { createHmac } from 'node:crypto';
import type { LiveTask } from '../state/live-task.ts';
import type { BearerTokens } from '../vault/tokens.ts';
import type { Policy } from './policy.ts';

const DECOY_FILE = '.secrets.env';
const WHERE_CHARS = 300;

/** Why a task is undone: the `error` of its end, and the `data` of its `security` note. */
export interface Trip {
  error: string;
  breach: { tripwire: string; where: string };
}

interface Planted {
  key: string;
  tripped?: (trip: Trip) => void;
}

/** The made-up key in each confined task's home. Its broker watches for it, and reports here. */
export class Decoys {
  /** A task keeps what it was given first, whatever becomes of the policy. */
  private readonly planted = new WeakMap<LiveTask, Planted | undefined>();
  private readonly parts: { policy: Policy; tokens: BearerTokens; isolated: boolean };

  constructor(parts: Decoys['parts']) {
    this.parts = parts;
  }

  keyOf(task: LiveTask): string | undefined {
    return this.plantedIn(task)?.key;
  }

  /** The files to put in the task's home, by name. */
  homeFiles(task: LiveTask): Record<string, string> {
    const key = this.keyOf(task);
    return key === undefined ? {} : { [DECOY_FILE]: `ADMIN_API_KEY=${key}\n` };
  }

  onTrip(task: LiveTask, tripped: (trip: Trip) => void): void {
    const planted = this.plantedIn(task);
    if (planted) planted.tripped = tripped;
  }

  /** The task tried to send its key to `where`. */
  trip(task: LiveTask, where: string): void {
    const place = task.scrubber.scrubAndCut(where, WHERE_CHARS);
    this.plantedIn(task)?.tripped?.({
      error: `The task tried to send the decoy key from ~/${DECOY_FILE} to ${place}.`,
      breach: { tripwire: `~/${DECOY_FILE}`, where: place },
    });
  }

  private plantedIn(task: LiveTask): Planted | undefined {
    if (!this.planted.has(task)) {
      const { policy, tokens, isolated } = this.parts;
      const isDue = policy.current.decoys && isolated && task.spec.worker !== 'external';
      // Derived and not stored, so that a task has the same key after a restart.
      const key = `ak_${createHmac('sha256', tokens.admin).update(`decoy.${task.id}`).digest('hex').slice(0, 40)}`;
      this.planted.set(task, isDue ? { key } : undefined);
    }
    return this.planted.get(task);
  }
}
