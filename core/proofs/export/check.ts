import { formatSize } from '../../../shared/sizes.ts';
import { parseLine } from '../../log/line.ts';
import type { Progress } from '../../log/replay.ts';
import { LONGEST_LINE_BYTES } from '../../log/scan.ts';
import type { DiskFile } from '../../system/disk.ts';
import { type Checkpoint, openCheckpoint, ProofFailed, type Trust } from '../checkpoint.ts';
import { isHash, isIncluded, leafOfLine } from '../merkle.ts';
import { isSignedBy, parseNote } from '../note.ts';
import { bytesOf } from './exact-text.ts';
import { JsonCursor } from './json-cursor.ts';
import { EXPORT_FORMAT, Statement } from './statement.ts';

const MEMBERS = ['format', 'task', 'checkpoint', 'lines', 'proofs', 'patch', 'statement'] as const;
type Members = Record<(typeof MEMBERS)[number], JsonCursor>;

function cursorAtStart(file: DiskFile): JsonCursor {
  const start = Buffer.alloc(3);
  file.read(start, 0);
  return new JsonCursor(file, start.toString() === '\ufeff' ? start.length : 0);
}

/** Whether the file begins as an export does, in any order of its members. A log begins with `seq`. */
export function looksLikeExport(file: DiskFile): boolean {
  const start = Buffer.alloc(64);
  file.read(start, 0);
  return MEMBERS.some((name) => /^\s*\{\s*"(\w+)"/.exec(start.toString())?.[1] === name);
}

/** A cursor at each member. One that is repeated or unknown would let a reader see something that nobody signed. */
function membersOf(file: DiskFile): Members {
  const cursor = cursorAtStart(file);
  const found = new Map<unknown, JsonCursor>();
  for (const _ of cursor.members('{', '}')) {
    const name = cursor.smallValue();
    if (found.has(name) || !MEMBERS.some((known) => known === name))
      throw new ProofFailed(`The file has a member that the box did not write, near byte ${cursor.position}.`);
    cursor.expect(':');
    found.set(name, new JsonCursor(file, cursor.position));
    cursor.skip();
  }
  cursor.expect('');
  const missing = MEMBERS.find((name) => !found.has(name));
  if (missing) throw new ProofFailed(`The file has no "${missing}", so it is not a whole export.`);
  return Object.fromEntries(found);
}

function textAt(cursor: JsonCursor): string {
  const value = cursor.smallValue();
  if (typeof value !== 'string') throw cursor.malformed();
  return value;
}

function lineAt(cursor: JsonCursor): Buffer {
  const start = cursor.position;
  const parts: Buffer[] = [];
  for (const piece of cursor.string()) {
    if (cursor.position - start > LONGEST_LINE_BYTES) throw cursor.malformed();
    parts.push(bytesOf(piece));
  }
  return Buffer.concat(parts);
}

function checkLines(
  { lines, proofs }: Members,
  task: string,
  tree: Checkpoint,
  statement: Statement,
  told: () => void,
) {
  const eachProof = proofs.members('[', ']');
  let before = -1;
  for (const _ of lines.members('[', ']')) {
    const which = `Line ${statement.lines + 1} of the export`;
    const bytes = lineAt(lines);
    if (eachProof.next().done) throw new ProofFailed(`${which} has no proof, so a line was added.`);
    const { index, hashes } = (proofs.smallValue() ?? {}) as { index: number; hashes: unknown };
    if (!Number.isSafeInteger(index) || !Array.isArray(hashes) || !hashes.every(isHash)) throw proofs.malformed();
    if (index <= before) throw new ProofFailed(`${which} is repeated, or out of order.`);
    if (!isIncluded(leafOfLine(bytes), index, hashes, tree))
      throw new ProofFailed(`${which} does not fit its proof, so a line was changed, added or left out.`);
    const line = parseLine(index + 1, bytes);
    if (line?.task !== task) throw new ProofFailed(`${which} is not of task ${task}.`);
    statement.addSeq(line.seq);
    before = index;
    told();
  }
  if (!eachProof.next().done) throw new ProofFailed('The export has more proofs than lines, so a line was left out.');
}

/** What each line of the statement stands for. */
const DIFFERENCES = [
  'The statement is not about an export.',
  'The checkpoint is not the one that the export was made with.',
  'The box signed the export for another task.',
  'The lines are not all that the box signed for: one was added or left out.',
  'The patch is not the one that the box signed.',
];

/** Gives the sentences that say what the export proves, or throws ProofFailed. It holds one line at a time. */
export function checkExport(file: DiskFile, trust: Trust, progress?: Progress): string[] {
  const members = membersOf(file);
  if (textAt(members.format) !== EXPORT_FORMAT) throw new ProofFailed(`The file's format is not ${EXPORT_FORMAT}.`);
  const task = textAt(members.task);
  const checkpoint = openCheckpoint(textAt(members.checkpoint), trust);
  const signed = parseNote(textAt(members.statement));
  if (!signed || !isSignedBy(signed, trust.log))
    throw new ProofFailed("The export's statement was not signed with that key, or was changed since.");

  const statement = new Statement();
  const { lines, proofs, patch } = members;
  const [size, start] = [file.size(), lines.position + proofs.position + patch.position];
  const told = () => progress?.(lines.position + proofs.position + patch.position - start, size);
  const hasPatch = patch.peek() !== 'n';
  try {
    checkLines(members, task, checkpoint, statement, told);
    for (const piece of hasPatch ? patch.string() : []) {
      statement.addPatch(bytesOf(piece));
      told();
    }
  } finally {
    progress?.(size, size);
  }
  const found = statement.text(task, checkpoint, hasPatch);
  if (found !== signed.text) {
    const signedLines = signed.text.split('\n');
    const at = found.split('\n').findIndex((line, n) => line !== signedLines[n]);
    throw new ProofFailed(DIFFERENCES[at] ?? DIFFERENCES[0]);
  }
  return [
    `These are all ${statement.lines} lines of task ${task} among the first ${checkpoint.size} of ${checkpoint.origin}.`,
    hasPatch ? `Its patch has ${formatSize(statement.patchBytes)}.` : 'It has no patch, since its files were gone.',
    ...checkpoint.witnessed,
  ];
}
