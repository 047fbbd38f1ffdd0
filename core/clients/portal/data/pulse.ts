import type { Status } from '../../../../shared/admin.ts';
import type { Me } from '../../../../shared/people.ts';
import { asJson, request } from './api.ts';
import { coreNow, setClock } from './clock.ts';
import { session } from './session.ts';
import { rest, Store } from './store.ts';

const BEAT_MS = 1000;
const HIDDEN_BEAT_MS = 10_000;
/** A request is given up after this long, because a frozen core or a lost tunnel never closes the connection. */
const PATIENCE_MS = 5000;

interface Pulse {
  status?: Status;
  /** Who is signed in. */
  me?: Me;
  /** When the core last answered, by its clock. */
  heardAt?: number;
  isOffline: boolean;
  /** Changes whenever anything on the page may be out of date. */
  version: string;
}

export const pulse = new Store<Pulse>({ isOffline: false, version: '' });

/** Wakes every loop that rests, as when the admin has just changed something. */
export const nudges = new Store({});

async function ask<Value>(path: string): Promise<Value> {
  return asJson(await request(path, { signal: AbortSignal.timeout(PATIENCE_MS) }));
}

async function beat(): Promise<void> {
  const { token } = session.value;
  const [status, me] = await Promise.all([ask<Status>('status'), pulse.value.me ?? ask<Me>('me')]);
  if (token !== session.value.token) return beat();
  setClock(status.now);
  const version = JSON.stringify([status.startedAt, status.log.seq, status.refused]);
  const wasOffline = pulse.value.isOffline;
  pulse.update({ status, me, version, heardAt: coreNow(), isOffline: false });
  if (wasOffline) nudges.update({});
}

/** Asks for the status once a second, however fast the log grows. All else is fetched only when that has changed. */
export async function watchBox(): Promise<never> {
  const nudge = (): void => nudges.update({});
  let { token } = session.value;
  session.watch(() => {
    if (token !== session.value.token) pulse.update({ status: undefined, me: undefined });
    token = session.value.token;
    nudge();
  });
  document.addEventListener('visibilitychange', nudge);
  for (;;) {
    if (token !== null) await beat().catch(() => pulse.update({ isOffline: token !== null }));
    await rest(document.hidden ? HIDDEN_BEAT_MS : BEAT_MS, nudges);
  }
}

/**
 * Changes something in the box, and has the page catch up at once. A keep may rightly take minutes, so this gives up
 * only when the core stops answering its status too.
 */
export async function post<Value>(path: string, body: object = {}): Promise<Value> {
  const silence = new AbortController();
  const unwatch = pulse.watch(() => pulse.value.isOffline && silence.abort());
  try {
    return await asJson(await request(path, { method: 'POST', body: JSON.stringify(body), signal: silence.signal }));
  } catch (error) {
    if (!silence.signal.aborted) throw error;
    throw new Error('The core did not answer. It may still do this when it is back, so check then.');
  } finally {
    unwatch();
    if (!silence.signal.aborted) nudges.update({});
  }
}
