// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
// What a task may send to a person's terminal. Terminals also take orders to read the clipboard or a file, to print,
// and to type chosen text back, so whatever is not named here is dropped.
import { PRIVATE_MODES } from './modes.ts';

/** Each is matched against a sequence without its ESC. */
const ALLOWED = [
  // Colours, moving the cursor, erasing, scrolling and tab stops.
  /^\[[\d;:]*[@A-MPSTXZ`abdefgmrsu]$/,
  /^([78=>DEHM]|\([0B])$/,
  // Inserting, the cursor's shape, and the encodings of keys.
  /^\[(4[hl]|\d? q|>4(;\d)?m|[<=>]\d{0,3}(;\d)?u)$/,
  // Questions that the terminal answers with its kind, size, modes or colours, or the cursor's place.
  /^\[(>?0?c|>0?q|\??[56]n|\?996n|\?u|\??\d+\$p|1[468]t)$/,
  /^\](4;\d+|1[012]);\?(\x07|\x1b\\)$/,
  // The window's title, with saving and restoring it; links to the web; notifications and progress; marks of prompts.
  // No part of these may hold a control character, at which a terminal could end the sequence and begin another.
  /^\[2[23](;\d)*t$/,
  /^\]([012];|8;[^;\p{Cc}]*;(https?:\/\/|(?=\x07|\x1b))|9;(4;|(?!\d))|133;)\P{Cc}*(\x07|\x1b\\)$/u,
];
/** All control characters but the bell, backspace, tab, line feed, form feed and carriage return. */
const OTHER_CONTROLS = /[\0-\x06\x0e-\x1f\x7f-\x9f]/g;

function allowedOf(sequence: string): string {
  const body = sequence.slice(1);
  const [, modes, letter] = /^\[\?([\d;]+)([hl])$/.exec(body) ?? [];
  if (modes === undefined) return ALLOWED.some((pattern) => pattern.test(body)) ? sequence : '';
  const known = modes.split(';').filter((mode) => PRIVATE_MODES.has(Number(mode)));
  return known.length > 0 ? `\x1b[?${known.join(';')}${letter}` : '';
}

/** Takes and gives parts as `SequenceReader` does. */
export function allowedOnly(parts: string[]): string[] {
  return parts.map((part, at) => (at % 2 === 1 ? allowedOf(part) : part.replace(OTHER_CONTROLS, '')));
}
