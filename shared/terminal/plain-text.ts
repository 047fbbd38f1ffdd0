// What is stored of a terminal's output. A secret there may be cut up by colours, by moves of the cursor and by the
// ends of lines, so the text is put together again before it is scrubbed.
import type { Scrubber } from '../scrub/scrubber.ts';
import { mergeSpans, type Span } from '../scrub/spans.ts';
import { CSI, splitSequences } from './sequences.ts';

/** What programs put between the parts of a word that they wrap: space, and the lines and blocks of a frame. */
const FILLING = /[\s\u2500-\u259f]+/g;
/**
 * A credential that is found with the spaces taken out is hidden for at most this many characters. One of no fixed
 * length would otherwise run on through all the text after it.
 */
const SPREAD_CREDENTIAL_CHARS = 256;

/** A backspace or a move up leaves a longer line alone, since a program redraws only a line that fits on a screen. */
const SCREEN_LINE_CHARS = 1000;

/** The lines of a terminal's output, without escape sequences. A line that was drawn again is there only once. */
export function plainText(output: string): string {
  const lines: string[] = [];
  let line = '';
  let isAtStart = false;
  const endLine = () => {
    lines.push(line.trimEnd());
    line = '';
  };
  const write = (piece: string) => {
    if (piece === '\n') endLine();
    else if (piece === '\r') isAtStart = true;
    else if (piece === '\b') line = line.length > SCREEN_LINE_CHARS ? line : line.slice(0, -1);
    else [line, isAtStart] = [(isAtStart ? '' : line) + piece, false];
  };
  const obey = (order: string) => {
    if (order === '2K' || (isAtStart && /^0?K$/.test(order))) line = '';
    else if (/^1?A$/.test(order) && line === '')
      line = (lines.at(-1)?.length ?? 0) > SCREEN_LINE_CHARS ? '' : (lines.pop() ?? '');
    else if (/^1?G$/.test(order)) isAtStart = true;
    else if (/[ABEFHdf]$/.test(order) && line !== '') endLine();
    else if (/[CG]$/.test(order)) [line, isAtStart] = [`${line} `, false];
  };
  for (const [at, part] of splitSequences(output).entries()) {
    if (at % 2 === 0) for (const piece of part.match(/[\n\r\b]|[\t\P{Cc}]+/gu) ?? []) write(piece);
    else if (part.startsWith(CSI)) obey(part.slice(CSI.length));
  }
  return [...lines, line].join('\n');
}

/** Where each character that is no filling stands. */
function placesOf(text: string): number[] {
  const places: number[] = [];
  const marked = text.replace(FILLING, (filling) => ' '.repeat(filling.length));
  for (let at = 0; at < marked.length; at++) if (marked[at] !== ' ') places.push(at);
  return places;
}

/** Where secrets stand in a terminal's text, also those that a program has wrapped or spaced out. */
export function spansOnScreen(text: string, scrubber: Scrubber): Span[] {
  const found = scrubber.spans(text.replace(FILLING, ''));
  const places = found.length === 0 ? [] : placesOf(text);
  const spread = found.map(([start, end, isCredential]): Span => {
    const last = (isCredential ? Math.min(end, start + SPREAD_CREDENTIAL_CHARS) : end) - 1;
    return [places[start] as number, (places[last] as number) + 1, isCredential];
  });
  return mergeSpans([...scrubber.spans(text), ...spread]);
}
