// A few types and task ids come again and again. Giving the same string each time spares making and hashing a new one.

const QUOTE = 0x22;
const NAME_BYTES = 64;
/** A name's hash picks its slot. A new name replaces whichever was there. */
const known: string[] = Array(1024).fill('');

/** Whether these ASCII characters stand at this place. */
export function hasAt(bytes: Buffer, start: number, text: string): boolean {
  for (let at = 0; at < text.length; at++) if (bytes[start + at] !== text.charCodeAt(at)) return false;
  return true;
}

/** If `before` stands at `from`: the letters, digits and dots between it and the next quote, if that is all there is. */
export function nameAfter(bytes: Buffer, from: number, before: string): string | undefined {
  if (!hasAt(bytes, from, before)) return undefined;
  const start = from + before.length;
  let end = start;
  let hash = 0;
  for (; bytes[end] !== QUOTE; end++) {
    if (end - start === NAME_BYTES) return undefined;
    hash = (Math.imul(hash, 37) + (bytes[end] ?? 0)) | 0;
  }
  const slot = hash & (known.length - 1);
  const last = known[slot] as string;
  if (last.length === end - start && hasAt(bytes, start, last)) return last;
  const name = bytes.toString('latin1', start, end);
  if (!/^[\w.]+$/.test(name)) return undefined;
  known[slot] = name;
  return name;
}
