// All that the command line prints goes through here, so that a task's text is never more than text to a terminal.
import type { LogEvent } from '../../../shared/events.ts';
import { parseJson } from '../../../shared/json/parse.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import { formatSize } from '../../../shared/sizes.ts';
import { DISGUISING, describeEvent, spellOut, visible } from '../../../shared/text.ts';
import type { Progress } from '../../log/replay.ts';

export type Cell = string | number | undefined;

const PROGRESS_EVERY_MS = 100;
/** Where there is no terminal to say how wide a line may be. */
const USUAL_COLUMNS = 160;

export const columns = (): number => process.stdout.columns || USUAL_COLUMNS;

/** The core has hidden the secrets already, so no command waits for the scrubber to load. */
const exactWriter = new JsonWriter({ scrub: (text) => text, spans: () => [], count: ({ text }) => text });

/**
 * These two keep each number exactly as it was logged. They set no limit on nesting, since the core has checked what it
 * stored.
 */
export const parseExact = <T>(json: string): T => parseJson(json, Number.POSITIVE_INFINITY) as T;
export const writeExact = (value: unknown): string => exactWriter.write(value, Number.NEGATIVE_INFINITY);

function printLines(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${visible(line)}\n`).join(''));
}

export const print = (...lines: string[]): void => printLines(lines);

export function warn(message: string): void {
  process.stderr.write(`boxlog: ${message.split('\n').map(visible).join('\n')}\n`);
}

/** For text with lines of its own, such as a patch or a worker's output. A pipe or a file gets it unchanged. */
export function forStream(stream: NodeJS.WriteStream, text: string): string {
  return stream.isTTY ? text.replace(DISGUISING, (char) => ('\n\t'.includes(char) ? char : spellOut(char))) : text;
}

/** `json` is JSON text. The escapes that it gains leave its value the same. */
export function printJson(json: string): void {
  process.stdout.write(`${forStream(process.stdout, json)}\n`);
}

/** Prints `data` as JSON if that was asked for, and else has `show` print it. */
export function report<T>(options: { json?: boolean }, data: T, show: (data: T) => void): void {
  if (options.json) printJson(JSON.stringify(data));
  else show(data);
}

export function shorten(text: string, width: number): string {
  const shown = visible(text.slice(0, width + 1));
  return shown.length <= width ? shown : `${shown.slice(0, Math.max(0, width - 1)).toWellFormed()}…`;
}

const WIDEST_CELL = 48;
const NARROWEST_LAST_CELL = 24;

/** Aligned columns. The last takes what is left of the line. */
export function printTable(rows: Cell[][]): void {
  const cells = rows.map((row) =>
    row.map((cell, at) => (at < row.length - 1 ? shorten(String(cell ?? ''), WIDEST_CELL) : String(cell ?? ''))),
  );
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const lines = cells.map((row) => {
    const start = row.slice(0, -1).reduce((line, cell, at) => `${line}${cell.padEnd(widths[at] ?? 0)}  `, '');
    return (start + shorten(row.at(-1) ?? '', Math.max(NARROWEST_LAST_CELL, columns() - start.length))).trimEnd();
  });
  printLines(lines);
}

/** Any character past ASCII may take two columns. */
function wrap(text: string, width: number): string[] {
  const lines = [''];
  let used = 0;
  for (const char of text) {
    const needs = char > '~' ? 2 : 1;
    if (used + needs > width) {
      lines.push('');
      used = 0;
    }
    lines[lines.length - 1] += char;
    used += needs;
  }
  return lines;
}

/** Labelled values, in full. One that is undefined or empty is left out. */
export function printFields(fields: Record<string, Cell>): void {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== '');
  const width = Math.max(...given.map(([label]) => label.length));
  // Values are wrapped here. If the terminal wrapped them, a task could pad one so that its text starts a line and
  // looks like a label.
  const room = process.stdout.isTTY ? Math.max(NARROWEST_LAST_CELL, columns() - width - 2) : Number.POSITIVE_INFINITY;
  printLines(
    given.flatMap(([label, value]) =>
      wrap(visible(String(value)), room).map((part, at) => `${(at === 0 ? label : '').padEnd(width)}  ${part}`),
    ),
  );
}

export function formatTime(at: string): string {
  return String(at).slice(0, 19).replace('T', ' ');
}

/** With a `width`, cut to fit it. */
export function eventLine(event: LogEvent, width?: number): string {
  const start = `${String(event.seq).padStart(6)}  ${formatTime(event.at)}  ${String(event.task ?? '-').padEnd(11)}  ${event.type.padEnd(17)}  `;
  const about = describeEvent(event, writeExact);
  return start + (width === undefined ? about : shorten(about, Math.max(NARROWEST_LAST_CELL, width - start.length)));
}

/** Shows how far a long job has got, on a terminal only, and clears its line at the end. */
export function progressOf(job: string): Progress | undefined {
  if (!process.stderr.isTTY) return undefined;
  let shownAt = performance.now();
  return (done, total) => {
    if (done < total && performance.now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = performance.now();
    const line = done < total ? `${job}: ${Math.floor((100 * done) / total)}% of ${formatSize(total)}` : '';
    process.stderr.write(`\r\x1b[K${line}`);
  };
}
