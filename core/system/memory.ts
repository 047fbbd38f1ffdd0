import { setFlagsFromString } from 'node:v8';
import { MIB } from '../../shared/limits.ts';
import { declare } from './libc.ts';

const M_MMAP_THRESHOLD = -3;
/** Above what one commit of small events takes, so that those reuse their memory. */
const OWN_MAPPING_BYTES = 2 * MIB;
const HEAP_GROWTH_PERCENT = 25;

const mallopt = declare('int mallopt(int parameter, int value)');

/**
 * Keeps what a task's large requests leave behind from piling up. By default V8 lets its heap grow to four times what
 * is in use before it collects, and the C library keeps freed blocks of up to 32 MiB.
 */
export function giveMemoryBackPromptly(): void {
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT}`);
  mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
}
