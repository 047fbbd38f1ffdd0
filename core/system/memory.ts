import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { MIB } from '../../shared/limits.ts';
import { declare } from './libc.ts';

const M_MMAP_THRESHOLD = -3;
/** Above what one commit of small events takes, so that those reuse their memory. */
const OWN_MAPPING_BYTES = 2 * MIB;
const HEAP_GROWTH_PERCENT = 25;

const CALM_BYTES = 128 * MIB;
const GROWTH_BYTES = 12 * MIB;
const LOOK_EVERY_MS = 100;
const COLLECTION_WAIT_MS = 5000;
/** V8 begins to collect, in the background, once 64 MiB of buffers have been made since it last did. */
const PROMPT_BYTES = 65 * MIB;

const trim = declare('int malloc_trim(size_t spare)');
const mallopt = declare('int mallopt(int parameter, int value)');

/** A buffer that is never written takes no memory, and unlike `gc()` this does not stop the event loop. */
const promptCollection = () => void Buffer.allocUnsafeSlow(PROMPT_BYTES);

const marks = new FinalizationRegistry((collected: () => void) => collected());

/** Resolves once the heap has been collected, or after `COLLECTION_WAIT_MS` if V8 has not got round to it. */
export async function garbageCollected(): Promise<void> {
  const end = performance.now() + COLLECTION_WAIT_MS;
  // What the caller has just let go may still be on the stack, or count as alive in a collection that is under way.
  await new Promise(setImmediate);
  let isCollected = false;
  // Only a collection of the whole heap that begins from now on finds that this object is garbage.
  marks.register({}, () => {
    isCollected = true;
  });
  while (!isCollected && performance.now() < end) {
    promptCollection();
    await sleep(LOOK_EVERY_MS, undefined, { ref: false });
  }
}

/**
 * Keeps what a task's large requests leave behind from piling up. By default V8 lets its heap grow to four times what
 * is in use before it collects, and the C library keeps freed blocks of up to 32 MiB. A core that is large and still
 * growing is also prompted to collect.
 */
export function giveMemoryBackPromptly(): void {
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT}`);
  mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
  let lowest = 0;
  setInterval(() => {
    const bytes = process.memoryUsage.rss();
    lowest = Math.min(lowest, bytes);
    if (bytes < Math.max(CALM_BYTES, lowest + GROWTH_BYTES)) return;
    lowest = bytes;
    trim(0);
    promptCollection();
  }, LOOK_EVERY_MS).unref();
}
