import type { LogEvent } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';
import { subjectOf } from '../../../../shared/story.ts';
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

/** What a row is described by: the flat fields cut short, a call's command or file, and the start of any other free value. */
function outline(fields: object, line: string): object {
  const kept = Object.entries(fields).flatMap(([name, value]) => {
    if (typeof value === 'string') return [[name, startOf(value)]];
    if (typeof value !== 'object' || value === null) return [[name, value]];
    if (['spec', 'approval', 'who'].includes(name)) return [[name, outline(value, '')]];
    const { subject } = name === 'input' ? subjectOf(value) : {};
    if (subject !== undefined) return [[name, { command: startOf(subject) }]];
    const label = `,"${name}":`;
    return FREE_FIELDS.includes(name) ? [[name, startOf(line.slice(line.indexOf(label) + label.length))]] : [];
  });
  return Object.fromEntries(kept);
}

export const storedBytes = (line: string): number => new TextEncoder().encode(line).length + 1;

export function entryOf(line: string): Entry {
  const isWhole = line.length <= WHOLE_CHARS;
  return {
    event: isWhole ? parseExactly(line) : (outline(JSON.parse(line), line) as LogEvent),
    bytes: storedBytes(line),
    isWhole,
    hasSecret: line.includes(MASK) || line.includes(CREDENTIAL_MASK),
  };
}
