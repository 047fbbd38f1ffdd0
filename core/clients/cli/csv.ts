import { visible } from '../../../shared/text.ts';

/** A spreadsheet would run it as a formula, or turn it into a number and so change it. */
const NOT_TEXT = /^\s*[=+\-@＝＋－＠]|^\s*[\d.,]+(e[+-]?\d+)?\s*$/i;

/** One line of CSV. A text stays text in a spreadsheet, and has no character that could disguise it. */
export function csvLine(cells: (string | number)[]): string {
  const written = cells.map((cell) => {
    if (typeof cell === 'number') return String(cell);
    // Where the separator is a semicolon, a spreadsheet starts a new cell after each, even within quotes.
    const parts = visible(cell).split(';');
    const text = parts.map((part) => (NOT_TEXT.test(part.replace(/^"+/, '')) ? `'${part}` : part)).join(';');
    return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  });
  return written.join(',');
}
