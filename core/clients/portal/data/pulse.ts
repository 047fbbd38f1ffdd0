import type { Status } from '../../../../shared/admin.ts';
import { asJson, request } from './api.ts';
import { session } from './session.ts';
import { rest, Store } from './store.ts';

const BEAT_MS = 1000;
const HIDDEN_BEAT_MS = 10_000;
/** A core that is frozen, or a tunnel that is gone, closes no connection. */
const PATIENCE_MS = 5000;

interface Pulse {
  status?: Status;
  /** When the core last answered. */
  heardAt?: number;
  isOffline: boolean;
  /** Changes whenever anything on the page may be out of date. */
  version: string;
}

export const pulse = new Store<Pulse>({ isOffline: false, version: '' });

/** Wakes every loop that rests, as when the admin has just changed something. */
export const nudges = new Store({});

/** Asks for the status once a second, however fast the log grows. All else is fetched only when that has changed. */
export async function watchBox(): Promise<never> {
  const nudge = (): void => nudges.update({});
  session.watch(nudge);
  document.addEventListener('visibilitychange', nudge);
  for (;;) {
    if (session.value.token !== null) {
      try {
        const status = await asJson<Status>(await request('status', { signal: AbortSignal.timeout(PATIENCE_MS) }));
        const version = JSON.stringify([status.startedAt, status.log.seq, status.refused]);
        const wasOffline = pulse.value.isOffline;
        pulse.update({ status, version, heardAt: Date.now(), isOffline: false });
        if (wasOffline) nudge();
      } catch {
        pulse.update({ isOffline: session.value.token !== null });
      }
    }
    await rest(document.hidden ? HIDDEN_BEAT_MS : BEAT_MS, nudges);
  }
}

/** Changes something in the box, and has the page catch up at once. */
export async function post<Value>(path: string, body: object = {}): Promise<Value> {
  try {
    return await asJson(await request(path, { method: 'POST', body: JSON.stringify(body) }));
  } finally {
    nudges.update({});
  }
}
