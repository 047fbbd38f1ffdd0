import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../shared/errors.ts';

const WAIT_MS = 15_000;
const POLL_MS = 10;

/** Resolves to the first truthy result of `probe`. One that throws is tried again, as while a core restarts. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = WAIT_MS,
): Promise<Exclude<NonNullable<T>, false>> {
  let problem = '';
  for (const end = Date.now() + timeoutMs; ; await sleep(POLL_MS)) {
    try {
      const value = await probe();
      if (value) return value as Exclude<NonNullable<T>, false>;
    } catch (error) {
      problem = ` Last error: ${messageOf(error)}`;
    }
    if (Date.now() > end) throw new Error(`Waited ${timeoutMs} ms in vain for ${what}.${problem}`);
  }
}
