// Merges two edits of one JSON value. Undefined stands for a value that is absent.
import { isDeepStrictEqual as isSame } from 'node:util';

type Members = Record<string, unknown>;

const isMembers = (value: unknown): value is Members =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const member = (value: unknown, name: string) =>
  isMembers(value) && Object.hasOwn(value, name) ? value[name] : undefined;

/** What a sign-in is renewed with. An agent blanks or removes one that was refused. */
const tokenOf = (value: unknown) => member(value, 'refreshToken') || member(value, 'refresh_token');

function mergeLists(start: unknown, earlier: unknown[], later: unknown[]): unknown[] {
  const textsOf = (list: unknown) => new Set(Array.isArray(list) ? list.map((item) => JSON.stringify(item)) : []);
  const [old, theirs, ours] = [textsOf(start), textsOf(earlier), textsOf(later)];
  return [
    ...earlier.filter((item) => ours.has(JSON.stringify(item)) || !old.has(JSON.stringify(item))),
    ...later.filter((item) => !theirs.has(JSON.stringify(item)) && !old.has(JSON.stringify(item))),
  ];
}

/** Where both set one value, the later counts. Unless it `mayRemove`, its removal yields to the other's edit. */
export function mergeJson(start: unknown, earlier: unknown, later: unknown, mayRemove = false): unknown {
  if (isSame(start, later) || isSame(earlier, later)) return earlier;
  if (isSame(start, earlier) || (mayRemove && (later === undefined || later === null))) return later;
  // A sign-in is taken whole from one side, since its parts belong together and a renewal makes the older one worthless.
  if (tokenOf(later) || tokenOf(earlier)) return tokenOf(later) && tokenOf(later) !== tokenOf(start) ? later : earlier;
  if (Array.isArray(earlier) && Array.isArray(later)) return mergeLists(start, earlier, later);
  if (!isMembers(earlier) || !isMembers(later)) return later === undefined ? earlier : later;
  const names = [...new Set([...Object.keys(earlier), ...Object.keys(later)])];
  const mergedAt = (name: string) =>
    mergeJson(member(start, name), member(earlier, name), member(later, name), mayRemove);
  return Object.fromEntries(names.map((name) => [name, mergedAt(name)]).filter(([, value]) => value !== undefined));
}
