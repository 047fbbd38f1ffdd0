// What it means for an event to hold a text. The core's search and the clients' display of a match both use this.
import type { Excerpt } from './history.ts';
import { exactNumber } from './json/parse.ts';

/** These fields are not searched: the envelope, and the hash by which a retry is recognised. */
const UNREAD = ['seq', 'at', 'type', 'task', 'prev', 'digest'];
/** In these fields a task or a tool chose the names of the members, so the names are text too. */
const FREE_FORM = ['data', 'input', 'output'];
/** These lists are read as one command line. */
const COMMAND_LINES = ['argv', 'command'];
const CONTEXT_CHARS = 100;

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

/** An accent may be part of its letter or follow it, and both look the same. */
export const formsOf = (word: string): string[] => [...new Set([word, word.normalize('NFC'), word.normalize('NFD')])];

/** Finds exactly this text, in any letter case. */
export function patternOf(word: string): RegExp {
  return new RegExp(formsOf(word).map(escapeRegExp).join('|'), 'iu');
}

/** Every text of the event, in order, with the name of the field that it stands in. */
function* textsOf(event: object): Generator<[field: string, text: string]> {
  for (const [field, whole] of Object.entries(event)) {
    if (UNREAD.includes(field)) continue;
    // This uses a stack and not recursion, since a line that another program wrote may be nested to any depth.
    const left: [name: string, value: unknown][] = [[field, whole]];
    for (let next = left.pop(); next; next = left.pop()) {
      const [name, value] = next;
      if (typeof value === 'string') yield [field, value];
      else if (typeof value === 'number' || typeof value === 'symbol')
        yield [field, exactNumber(value) ?? String(value)];
      else if (!Array.isArray(value)) {
        const members = Object.entries(value ?? {});
        if (FREE_FORM.includes(field)) for (const [member] of members) yield [field, member];
        for (const member of members.reverse())
          if (member[0] !== 'digest' || FREE_FORM.includes(field)) left.push(member);
      } else if (COMMAND_LINES.includes(name) && value.every((word) => typeof word === 'string')) {
        yield [field, value.join(' ')];
      } else {
        for (const item of value.toReversed()) left.push(['', item]);
      }
    }
  }
}

/** The first place where the event holds the pattern's text. A task's whole id finds each of its events. */
export function findMatch(event: { task?: unknown }, pattern: RegExp): Excerpt | undefined {
  for (const [field, text] of textsOf(event)) {
    const found = pattern.exec(text);
    if (!found) continue;
    const end = found.index + found[0].length;
    const before = text.slice(Math.max(0, found.index - CONTEXT_CHARS), found.index).toWellFormed();
    return { field, before, match: found[0], after: text.slice(end, end + CONTEXT_CHARS).toWellFormed() };
  }
  const { task } = event;
  if (typeof task !== 'string' || pattern.exec(task)?.[0] !== task) return undefined;
  return { field: 'task', before: '', match: task, after: '' };
}
