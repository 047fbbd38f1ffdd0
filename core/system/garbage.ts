import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MIB } from '../../shared/limits.ts';

const GARBAGE_BYTES = 12 * MIB;

let collect: (() => void) | undefined;
let heldBytes = 0;

function usedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/** For a thread between jobs, which would otherwise keep all that a large job left. It blocks, so never for the event loop. */
export function collectGarbage(): void {
  if (usedBytes() < heldBytes + GARBAGE_BYTES) return;
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as () => void;
  }
  collect();
  heldBytes = getHeapStatistics().used_heap_size;
}
