import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that components and loops can watch. */
export class Store<Value extends object> {
  value: Value;
  private readonly watchers = new Set<() => void>();

  constructor(value: Value) {
    this.value = value;
  }

  update(changes: Partial<Value>): void {
    this.value = { ...this.value, ...changes };
    for (const watcher of [...this.watchers]) watcher();
  }

  /** Returns the function that stops watching. */
  watch(watcher: () => void): () => void {
    this.watchers.add(watcher);
    return () => this.watchers.delete(watcher);
  }
}

export function useStore<Value extends object>(store: Store<Value>): Value {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(store.value);
    return store.watch(() => setSeen(store.value));
  }, [store]);
  return store.value;
}

/** Resolves after `ms`, or sooner if `wake` changes. */
export function rest(ms: number, wake?: Pick<Store<object>, 'watch'>): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      unwatch?.();
      resolve();
    };
    const timer = setTimeout(end, ms);
    const unwatch = wake?.watch(end);
  });
}
