// Merges two edits of one JSON value. Undefined stands for a value that is absent.
import { isDeepStrictEqual as isSame } from 'node:util';

type Members = Record<string, unknown>;

const isMembers = (value: unknown): value is Members =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const member = (value: unknown, name: string) =>
  isMembers(value) && Object.hasOwn(value, name) ? value[name] : undefined;

/** What a sign-in is renewed with. An agent blanks or removes one that was refused. */
const tokenOf = (value: unknown) => member(value, 'refreshToken') || member(value, 'refresh_token');

function mergeLists(start: unknown, stored: unknown[], own: unknown[]): unknown[] {
  const textsOf = (list: unknown) => new Set(Array.isArray(list) ? list.map((item) => JSON.stringify(item)) : []);
  const [old, theirs, ours] = [textsOf(start), textsOf(stored), textsOf(own)];
  return [
    ...stored.filter((item) => ours.has(JSON.stringify(item)) || !old.has(JSON.stringify(item))),
    ...own.filter((item) => !theirs.has(JSON.stringify(item)) && !old.has(JSON.stringify(item))),
  ];
}

/** Where both set one value, `own` is the later and counts, as it would outside. */
export function mergeJson(start: unknown, stored: unknown, own: unknown): unknown {
  if (isSame(start, own) || isSame(stored, own)) return stored;
  if (isSame(start, stored)) return own;
  // A sign-in is taken whole from one side, since its parts belong together and a renewal makes the older one worthless.
  if (tokenOf(own) || tokenOf(stored)) return tokenOf(own) && tokenOf(own) !== tokenOf(start) ? own : stored;
  if (Array.isArray(stored) && Array.isArray(own)) return mergeLists(start, stored, own);
  if (!isMembers(stored) || !isMembers(own)) return own === undefined ? stored : own;
  const names = [...new Set([...Object.keys(stored), ...Object.keys(own)])];
  const merged = names.map((name) => [name, mergeJson(member(start, name), member(stored, name), member(own, name))]);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}
