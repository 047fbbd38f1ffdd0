import { Refusal } from '../../shared/errors.ts';

/** Whether a write to the log was refused for a reason that may pass, such as a full disk. */
export function isDiskTrouble(error: unknown): error is Refusal {
  return error instanceof Refusal && (error.code === 'disk_full' || error.code === 'unavailable');
}

/** The answer to an admin whose order to stop something was obeyed, though it could not be logged. */
export function inForceButUnlogged(what: string, { code }: Refusal): Refusal {
  const cause = code === 'disk_full' ? "the log's disk is full" : 'the log cannot be written';
  return new Refusal(
    code,
    `${what} is in force but not yet on disk, because ${cause}. It will be logged once there is room.`,
  );
}
