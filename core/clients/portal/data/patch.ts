// Reads the patch of one path into the rows that the page shows.

export interface PatchRow {
  kind: 'added' | 'removed' | 'same' | 'hunk' | 'note';
  text: string;
  /** Its line's number in the old file, and in the new. */
  before?: number;
  after?: number;
}

const ESCAPED_BYTES = /(?:\\[0-7]{3})+/g;

/** Git spells each byte of a name that is not ASCII as an octal escape. */
function unescaped(text: string): string {
  const bytesOf = (run: string) => Uint8Array.from(run.slice(1).split('\\'), (octal) => Number.parseInt(octal, 8));
  return text.replace(ESCAPED_BYTES, (run) => new TextDecoder().decode(bytesOf(run)));
}

/** Every line of a file's own text has a sign, so none can pass for a heading or a note. */
export function rowsOfPatch(patch: string): PatchRow[] {
  const lines = patch.split('\n');
  // A folder has a part for each file in it, and a file that became a link has two.
  const hasParts = lines.filter((line) => line.startsWith('diff --git ')).length > 1;
  const rows: PatchRow[] = [];
  let next: { before: number; after: number } | undefined;
  for (const line of lines) {
    const [sign, text] = [line.charAt(0), line.slice(1)];
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) {
      next = { before: Number(hunk[1]), after: Number(hunk[2]) };
      rows.push({ kind: 'hunk', text: line });
    } else if (next && sign === '+') rows.push({ kind: 'added', text, after: next.after++ });
    else if (next && sign === '-') rows.push({ kind: 'removed', text, before: next.before++ });
    else if (next && sign === ' ') rows.push({ kind: 'same', text, before: next.before++, after: next.after++ });
    else if (sign === '\\' || sign === '#') rows.push({ kind: 'note', text: unescaped(text.trim()) });
    else if (line === 'GIT binary patch') rows.push({ kind: 'note', text: 'Binary, or too large to compare by lines' });
    else if (/^(old mode|new mode|new file mode (?!100644))/.test(line)) rows.push({ kind: 'note', text: line });
    else if (line.startsWith('diff --git ')) {
      next = undefined;
      if (hasParts) rows.push({ kind: 'hunk', text: unescaped(line) });
    }
  }
  return rows;
}
