import type { Scrubber } from '../scrub/scrubber.ts';
import { closingQuote } from './parse.ts';
import { JsonWriter, quote, unusedName } from './write.ts';

const TOKEN_START = /["{}]|-?\d[\d.eE+-]*/g;

/**
 * Scrubs JSON that a JsonWriter wrote under fewer secrets, without building its value. It may be a whole value, members
 * with no braces, or lines of those. Numbers stay exact.
 */
export function rescrub(json: string, scrubber: Scrubber): string {
  const writer = new JsonWriter(scrubber);
  /** For each open object: those of its keys that hold a mask, and so may have become alike. */
  const open: (Map<string, number> | undefined)[] = [undefined];
  const nameOf = (key: string): string => {
    const name = scrubber.scrub(key);
    if (!name.includes('[a ')) return name;
    const taken = open.pop() ?? new Map();
    open.push(taken);
    return unusedName(name, {}, taken);
  };
  let clean = '';
  let from = 0;
  const tokens = new RegExp(TOKEN_START);
  for (let match = tokens.exec(json); match; match = tokens.exec(json)) {
    const { 0: start, index } = match;
    if (start === '{') open.push(undefined);
    if (start === '}') open.pop();
    if (start === '{' || start === '}') continue;
    const end = start === '"' ? closingQuote(json, index) + 1 : tokens.lastIndex;
    const token = json.slice(index, end);
    tokens.lastIndex = end;
    const value = start === '"' ? JSON.parse(token) : Symbol(token);
    const written = json[end] === ':' ? quote(nameOf(value)) : writer.write(value);
    if (written === token) continue;
    clean += json.slice(from, index) + written;
    from = end;
  }
  return clean + json.slice(from);
}
