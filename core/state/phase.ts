/**
 * Where a task stands in this core. The log's `state` says what is on record; a phase says what is under way.
 *
 * | Phase       | Meaning                                                                     |
 * | ----------- | --------------------------------------------------------------------------- |
 * | `ready`     | The core runs no worker for it: none has started yet, or it is external     |
 * | `working`   | The core has started its worker                                             |
 * | `closing`   | Its end is being logged. No worker was lost, so it goes on if that fails    |
 * | `stopping`  | It was cancelled, or its worker is stopped or gone, so it can only end      |
 * | `suspended` | The core is stopping, and leaves the task to the next one                   |
 * | `ended`     | Its end is on disk                                                          |
 */
export type Phase = 'ready' | 'working' | 'closing' | 'stopping' | 'suspended' | 'ended';

export type Happening = 'workerStarted' | 'endBegun' | 'cancelBegun' | 'endRefused' | 'endLogged' | 'coreStopping';

const TRANSITIONS: Record<Phase, Partial<Record<Happening, Phase>>> = {
  ready: { workerStarted: 'working', endBegun: 'closing', cancelBegun: 'stopping', coreStopping: 'suspended' },
  working: { endBegun: 'stopping', cancelBegun: 'stopping', coreStopping: 'suspended' },
  closing: { endRefused: 'ready', endLogged: 'ended', coreStopping: 'suspended' },
  stopping: {
    endBegun: 'stopping',
    cancelBegun: 'stopping',
    endRefused: 'stopping',
    endLogged: 'ended',
    coreStopping: 'suspended',
  },
  // What was under way when the core began to stop still finishes, and an admin may still end the task.
  suspended: {
    workerStarted: 'suspended',
    endBegun: 'suspended',
    cancelBegun: 'suspended',
    endRefused: 'suspended',
    endLogged: 'ended',
    coreStopping: 'suspended',
  },
  ended: { coreStopping: 'ended' },
};

/** Throws if this cannot happen in that phase, which would be a fault of the core's. */
export function nextPhase(phase: Phase, happening: Happening): Phase {
  const next = TRANSITIONS[phase][happening];
  if (!next) throw new Error(`A task that is ${phase} cannot have ${happening}.`);
  return next;
}
