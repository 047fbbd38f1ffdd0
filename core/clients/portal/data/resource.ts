import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { asJson, Refused, request, restOwedSince } from './api.ts';
import { nudges, pulse } from './pulse.ts';
import { rest, Store, useStore } from './store.ts';

const RETRY_MS = 2000;
const PATIENCE_MS = 60_000;

export interface Resource<Value> {
  /** The latest good answer, which a later error leaves in place. */
  value?: Value;
  error?: string;
  /** The core will not give it, so it is not asked again until its version changes. */
  isRefused?: boolean;
}

interface Options<Value> {
  /** It is fetched again when this changes. By default, that is when anything happens in the box. */
  version?: unknown;
  /** The least time between two fetches, for an answer that is costly or need not be fresh. */
  restMs?: number;
  read?(response: Response): Promise<Value>;
}

/** Keeps one answer of the admin API up to date, with one request at a time. */
export function useResource<Value>(path: string, options: Options<Value> = {}): Resource<Value> {
  const { version, restMs = 0, read = asJson } = options;
  const boxVersion = useStore(pulse).version;
  const store = useMemo(() => new Store<Resource<Value>>({}), [path]);
  const wanted = useRef(new Store({ version: version ?? boxVersion })).current;
  useLayoutEffect(() => wanted.update({ version: version ?? boxVersion }), [version ?? boxVersion]);

  useLayoutEffect(() => {
    const left = new AbortController();
    const keepFresh = async (): Promise<void> => {
      while (!left.signal.aborted) {
        const [fetched, start] = [wanted.value.version, performance.now()];
        try {
          const signal = AbortSignal.any([left.signal, AbortSignal.timeout(PATIENCE_MS)]);
          store.update({ value: await read(await request(path, { signal })), error: undefined, isRefused: false });
        } catch (error) {
          const isRefused = error instanceof Refused && error.status < 500 && error.status !== 429;
          store.update({ error: (error as Error).message, isRefused });
        }
        await rest(Math.max(store.value.error === undefined ? restMs : RETRY_MS, restOwedSince(start)), nudges);
        if (store.value.error !== undefined && !store.value.isRefused) continue;
        while (wanted.value.version === fetched && !left.signal.aborted) await rest(PATIENCE_MS, wanted);
      }
    };
    void keepFresh();
    return () => left.abort();
  }, [store]);

  return useStore(store);
}
