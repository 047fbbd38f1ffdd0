import { parseMembers } from './skim.ts';

/** A thread is sent a Buffer as a plain array of bytes. */
export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function parseLargeMembers(json: Uint8Array, names: readonly string[]): object {
  return parseMembers<Record<string, unknown>>(asBuffer(json), names);
}
