import type { EventOf, LogEvent } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';
import { parseExactly } from './exact.ts';

/** Of a longer line the page keeps only an outline, so its memory does not depend on what tasks write. */
const WHOLE_CHARS = 8 * KIB;
const OUTLINE_STRING_CHARS = 500;
const FREE_FIELDS = ['data', 'input', 'output'];

/** One line of the log, as a timeline holds it. */
export interface Entry {
  event: LogEvent;
  bytes: number;
  isWhole: boolean;
  hasSecret: boolean;
}

/** A copy, since a slice would keep the whole of its string alive. */
const startOf = (text: string): string => structuredClone(text.slice(0, OUTLINE_STRING_CHARS));

/** What a row is described by: the flat fields cut short, and the start of any free value as the line spells it. */
function outline(fields: object, line: string): object {
  const kept = Object.entries(fields).flatMap(([name, value]) => {
    if (typeof value === 'string') return [[name, startOf(value)]];
    if (typeof value !== 'object' || value === null) return [[name, value]];
    if (name === 'spec' || name === 'approval') return [[name, outline(value, '')]];
    const label = `,"${name}":`;
    return FREE_FIELDS.includes(name) ? [[name, startOf(line.slice(line.indexOf(label) + label.length))]] : [];
  });
  return Object.fromEntries(kept);
}

export function entryOf(line: string): Entry {
  const isWhole = line.length <= WHOLE_CHARS;
  return {
    event: isWhole ? parseExactly(line) : (outline(JSON.parse(line), line) as LogEvent),
    bytes: new TextEncoder().encode(line).length + 1,
    isWhole,
    hasSecret: line.includes(MASK) || line.includes(CREDENTIAL_MASK),
  };
}

/** Each call's result and each result's call, by seq. What a worker reports never answers a call that the box ran. */
export function pairCalls(entries: Entry[]): Map<number, Entry> {
  const pairs = new Map<number, Entry>();
  const open = new Map<string, Entry>();
  const slotOf = ({ task, reported, key }: EventOf<'tool.call' | 'tool.result'>) => `${task} ${reported} ${key}`;
  for (const entry of entries) {
    const { event } = entry;
    if (event.type === 'tool.call') open.set(slotOf(event), entry);
    const call = event.type === 'tool.result' && open.get(slotOf(event));
    if (call) pairs.set(event.seq, call).set(call.event.seq, entry);
  }
  return pairs;
}
