import type { LogEvent } from '../../../shared/events.ts';
import { parseStored } from '../../../shared/json/parse.ts';
import { SUBJECT_FIELDS } from '../../../shared/story.ts';
import { OPEN_OBJECT, pickMembers, QUOTE, SMALL_JSON_BYTES, skimMembers } from '../../system/json/skim.ts';

const FREE_FIELDS = ['data', 'input', 'output'];

/** Stands in for a large object or array: the members that may be its subject, or else the start of its JSON. */
function standIn(name: string, value: Buffer): unknown {
  const members = name === 'input' ? Object.entries(pickMembers(value, SUBJECT_FIELDS)) : [];
  const texts = members.flatMap(([field, json]) => (json?.[0] === QUOTE ? [[field, parseStored(json)]] : []));
  return texts.length > 0 ? Object.fromEntries(texts) : value.toString('utf8', 0, SMALL_JSON_BYTES);
}

/** Parses a line without building what a task chose the size of: ten megabytes of `{}` would take 200. */
export function parseBriefly(line: Buffer): LogEvent {
  if (line.length <= SMALL_JSON_BYTES) return parseStored(line);
  const fields: [string, unknown][] = [];
  skimMembers(line, line.indexOf(OPEN_OBJECT) + 1, Number.POSITIVE_INFINITY, (name, from, to) => {
    const value = line.subarray(from, to);
    const isLarge = FREE_FIELDS.includes(name) && value.length > SMALL_JSON_BYTES && value[0] !== QUOTE;
    fields.push([name, isLarge ? standIn(name, value) : parseStored(value)]);
  });
  return Object.fromEntries(fields) as unknown as LogEvent;
}
