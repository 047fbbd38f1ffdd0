// Merges two edits of one text, line by line.
import { diffArrays } from 'diff';

/** Finding the shortest edit takes quadratic time. Past this many changed lines, a file counts as all changed. */
const MAX_EDIT_LINES = 10_000;

/** Lines `start` up to `end` of the old text became `lines`. */
interface Edit {
  start: number;
  end: number;
  lines: string[];
}

const linesIn = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

function editsOf(old: string[], text: string): Edit[] {
  const lines = linesIn(text);
  const parts = diffArrays(old, lines, { maxEditLength: MAX_EDIT_LINES });
  if (!parts) return [{ start: 0, end: old.length, lines }];
  const edits: Edit[] = [];
  let [at, open]: [number, Edit?] = [0];
  for (const { added, removed, value } of parts) {
    if (!added && !removed) open = undefined;
    else if (!open) open = edits[edits.push({ start: at, end: at, lines: [] }) - 1];
    if (!added) at += value.length;
    if (open) Object.assign(open, { end: at, lines: added ? open.lines.concat(value) : open.lines });
  }
  return edits;
}

/** Undefined if the two edits differ on the same or neighbouring lines, or a text is binary. */
export function mergeTexts(before: string, ours: string, theirs: string): string | undefined {
  if ([before, ours, theirs].some((text) => text.includes('\0'))) return undefined;
  const old = linesIn(before);
  const edits = [...editsOf(old, ours), ...editsOf(old, theirs)].sort((one, other) => one.start - other.start);
  let [merged, last]: [string, Edit?] = [''];
  for (const edit of edits) {
    const text = edit.lines.join('');
    if (last && edit.start <= last.end) {
      if (edit.start === last.start && edit.end === last.end && text === last.lines.join('')) continue;
      return undefined;
    }
    merged += old.slice(last?.end ?? 0, edit.start).join('') + text;
    last = edit;
  }
  return merged + old.slice(last?.end ?? 0).join('');
}
