import { useLayoutEffect, useMemo } from 'preact/hooks';
import { isCall, isResult, isSuccess, type Partner, slotOf } from '../../../../shared/story.ts';
import { asJson, request, restOwedSince, withQuery } from './api.ts';
import type { Entry } from './entry.ts';
import type { Feed } from './feed.ts';
import { pulse } from './pulse.ts';
import { rest, Store, useStore } from './store.ts';

const LEAST_REST_MS = 250;
const LOOK_AGAIN_MS = 1000;

function asPartner({ event }: Entry, of: Entry): Partner {
  const { seq, at, type } = event;
  const name = event.type === 'tool.call' ? event.tool : event.type === 'model.call' ? event.model : undefined;
  return { of: of.event.seq, seq, at, type, name, ok: isResult(type) ? isSuccess(event) : undefined };
}

/** The pairs that these lines hold both halves of, by the seq of each half. */
function pairsAmong(entries: Entry[]): Map<number, Partner> {
  const pairs = new Map<number, Partner>();
  const calls = new Map<string, Entry>();
  for (const entry of entries) {
    const { event } = entry;
    if (isCall(event.type)) calls.set(slotOf(event), entry);
    const call = isResult(event.type) && calls.get(slotOf(event));
    if (call) pairs.set(event.seq, asPartner(call, entry)).set(call.event.seq, asPartner(entry, call));
  }
  return pairs;
}

/**
 * Asks the core for the calls and results whose other half is not loaded. For a call with no result yet, it asks again
 * whenever the log has grown.
 */
async function askForTheRest(feed: Feed, known: Store<{ found: Partner[]; error?: string }>, signal: AbortSignal) {
  for (let asked = ''; !signal.aborted; await rest(LOOK_AGAIN_MS, feed)) {
    const { entries } = feed.value;
    const loaded = new Set(entries.map(({ event }) => event.seq));
    const found = known.value.found.filter(({ of }) => loaded.has(of));
    const paired = new Set([...pairsAmong(entries).keys(), ...found.map(({ of }) => of)]);
    const alone = entries
      .map(({ event }) => event)
      .filter(({ seq, type }) => (isCall(type) || isResult(type)) && !paired.has(seq));
    const seqs = alone.map(({ seq }) => seq).join();
    const question = `${seqs} ${alone.some(({ type }) => isCall(type)) && pulse.value.version}`;
    if (alone.length === 0 || question === asked || document.hidden) continue;
    const start = performance.now();
    try {
      const more = await asJson<Partner[]>(await request(withQuery('log/partners', { seqs }), { signal }));
      known.update({ found: [...found, ...more], error: undefined });
      asked = question;
    } catch (error) {
      known.update({ error: (error as Error).message });
    }
    await rest(Math.max(LEAST_REST_MS, restOwedSince(start)));
  }
}

/** Each loaded call's result and each loaded result's call, by seq, whether or not that is loaded too. */
export function usePartners(feed: Feed): { partners: Map<number, Partner>; error?: string } {
  const known = useMemo(() => new Store<{ found: Partner[]; error?: string }>({ found: [] }), [feed]);
  useLayoutEffect(() => {
    const left = new AbortController();
    void askForTheRest(feed, known, left.signal);
    return () => left.abort();
  }, [known]);
  const [{ entries }, { found, error }] = [feed.value, useStore(known)];
  const partners = useMemo(
    () => new Map([...found.map((partner) => [partner.of, partner] as const), ...pairsAmong(entries)]),
    [entries, found],
  );
  return { partners, error };
}
