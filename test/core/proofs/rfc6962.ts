// RFC 6962, section 2.1, word for word and with none of the product's code.
import { createHash } from 'node:crypto';

export const sha = (...parts: (Buffer | string | number[])[]): Buffer =>
  createHash('sha256')
    .update(Buffer.concat(parts.map((part) => Buffer.from(part as string))))
    .digest();

const split = (count: number): number => 2 ** Math.ceil(Math.log2(count) - 1);

export function rootOf(lines: (string | Buffer)[]): string {
  if (lines.length === 0) return sha().toString('base64');
  if (lines.length === 1) return sha([0], sha(lines[0] as string)).toString('base64');
  const k = split(lines.length);
  return join(rootOf(lines.slice(0, k)), rootOf(lines.slice(k)));
}

export const join = (left: string, right: string): string =>
  sha([1], Buffer.from(left, 'base64'), Buffer.from(right, 'base64')).toString('base64');

export function pathOf(m: number, lines: string[]): string[] {
  if (lines.length === 1) return [];
  const k = split(lines.length);
  const [left, right] = [lines.slice(0, k), lines.slice(k)];
  return m < k ? [...pathOf(m, left), rootOf(right)] : [...pathOf(m - k, right), rootOf(left)];
}

export function proofOf(m: number, lines: string[], isWhole = true): string[] {
  if (m === lines.length) return isWhole ? [] : [rootOf(lines)];
  const k = split(lines.length);
  const [left, right] = [lines.slice(0, k), lines.slice(k)];
  return m <= k ? [...proofOf(m, left, isWhole), rootOf(right)] : [...proofOf(m - k, right, false), rootOf(left)];
}

/** RFC 9162, section 2.1.4.2. */
export function isConsistent(first: { size: number; root: string }, second: typeof first, proof: string[]): boolean {
  if (first.size === 0) return proof.length === 0;
  if (first.size === second.size) return proof.length === 0 && first.root === second.root;
  const [start, ...rest] = (first.size & (first.size - 1)) === 0 ? [first.root, ...proof] : proof;
  if (start === undefined) return false;
  let [fn, sn, fr, sr] = [first.size - 1, second.size - 1, start, start];
  while (fn & 1) [fn, sn] = [fn >> 1, sn >> 1];
  for (const c of rest) {
    if (sn === 0) return false;
    if (fn & 1 || fn === sn) {
      [fr, sr] = [join(c, fr), join(c, sr)];
      while (fn !== 0 && !(fn & 1)) [fn, sn] = [fn >> 1, sn >> 1];
    } else sr = join(sr, c);
    [fn, sn] = [fn >> 1, sn >> 1];
  }
  return fr === first.root && sr === second.root && sn === 0;
}
