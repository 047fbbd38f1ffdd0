// What is stored of a terminal's output. A secret there may be cut up by colours, by moves of the cursor and by the
// ends of lines, so the text is put together again before it is scrubbed.
import type { Scrubber } from '../scrub/scrubber.ts';
import { mergeSpans, type Span } from '../scrub/spans.ts';
import { CSI, splitSequences } from './sequences.ts';

/** What programs put between the parts of a word that they wrap: space, and the lines and blocks of a frame. */
const FILLING = /[\s\u2500-\u259f]/;
/** With the spaces gone, a credential of no fixed length would take all that follows it. */
const SPREAD_CREDENTIAL_CHARS = 256;

/** The lines of a terminal's output, without escape sequences. A line that was drawn again is there only once. */
export function plainText(output: string): string {
  const lines: string[] = [];
  let line: string[] = [];
  let isAtStart = false;
  const endLine = () => {
    lines.push(line.join('').trimEnd());
    line = [];
  };
  const write = (char: string) => {
    if (char === '\n') endLine();
    else if (char === '\r') isAtStart = true;
    else if (char === '\b') line.pop();
    else if (char === '\t' || !/\p{Cc}/u.test(char)) {
      if (isAtStart) line = [];
      isAtStart = false;
      line.push(char);
    }
  };
  const obey = (order: string) => {
    if (order === '2K' || (isAtStart && /^0?K$/.test(order))) line = [];
    else if (/^1?A$/.test(order) && line.length === 0) line = [lines.pop() ?? ''];
    else if (/^1?G$/.test(order)) isAtStart = true;
    else if (/[ABEFHdf]$/.test(order) && line.length > 0) endLine();
    else if (/[CG]$/.test(order)) {
      isAtStart = false;
      line.push(' ');
    }
  };
  for (const [at, part] of splitSequences(output).entries()) {
    if (at % 2 === 0) for (const char of part) write(char);
    else if (part.startsWith(CSI)) obey(part.slice(CSI.length));
  }
  return [...lines, line.join('')].join('\n');
}

/** Where secrets stand in a terminal's text, also those that a program has wrapped or spaced out. */
export function spansOnScreen(text: string, scrubber: Scrubber): Span[] {
  const places: number[] = [];
  let joined = '';
  for (let at = 0; at < text.length; at++) {
    if (FILLING.test(text[at] as string)) continue;
    places.push(at);
    joined += text[at];
  }
  const spread = scrubber.spans(joined).map(([start, end, isCredential]): Span => {
    const last = (isCredential ? Math.min(end, start + SPREAD_CREDENTIAL_CHARS) : end) - 1;
    return [places[start] as number, (places[last] as number) + 1, isCredential];
  });
  return mergeSpans([...scrubber.spans(text), ...spread]);
}
