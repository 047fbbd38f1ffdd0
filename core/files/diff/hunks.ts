import { structuredPatch } from 'diff';

/** Finding the shortest edit takes quadratic time. Past this, the patch replaces the whole file. */
const MAX_EDIT_LINES = 2000;

function allLines(text: string, sign: string): { range: string; body: string } {
  if (text === '') return { range: `${sign}0,0`, body: '' };
  const hasEnd = text.endsWith('\n');
  const lines = (hasEnd ? text.slice(0, -1) : text).split('\n');
  return {
    range: `${sign}1,${lines.length}`,
    body: `${sign}${lines.join(`\n${sign}`)}\n${hasEnd ? '' : '\\ No newline at end of file\n'}`,
  };
}

/** The hunks of a unified diff between two texts that differ. */
export function hunks(before: string, after: string): string {
  const patch =
    before && after && structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength: MAX_EDIT_LINES });
  if (!patch) {
    const [removed, added] = [allLines(before, '-'), allLines(after, '+')];
    return `@@ ${removed.range} ${added.range} @@\n${removed.body}${added.body}`;
  }
  return patch.hunks
    .map(
      (hunk) =>
        `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@\n${hunk.lines.join('\n')}\n`,
    )
    .join('');
}
