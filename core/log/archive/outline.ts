// An archive's outline stays when the archive is taken away. It has the lines that the state rests on, each as
// `<number> <JSON>`. It holds lines and not the state itself, so that a later version of the reducer can still use it.
import { KIB } from '../../../shared/limits.ts';
import type { DiskFile } from '../../system/disk.ts';
import type { DamageRecord, Head } from '../chain.ts';
import { type Line, parseLine } from '../line.ts';
import { readBytes, scanLines } from '../scan.ts';
import { countWhile } from '../sorted.ts';
import { Subtrees } from '../subtrees.ts';
import { PackedWriter } from './packed-file.ts';
import type { PackedReader } from './packed-reader.ts';

/** What the reducer needs of lines that may be taken away. */
export interface OutlineRules {
  /** JSON, on one line, that does to the state of ended tasks what this line does. Undefined if that is nothing. */
  outlineOf(line: Line): Buffer | undefined;
  endsTask(line: Line): boolean;
}

/** Which part of which log an archive holds. */
export interface ArchiveLabel {
  /** The log's head before the first line, and after the last. */
  start: Head;
  end: Head;
  firstHash: string;
  /** All the damage up to the last line, which an admin had accepted. */
  damage: DamageRecord;
}

export interface OutlineLabel extends ArchiveLabel {
  archiveSum: string;
  /** Tasks that have lines in the archive and do not end there. */
  unfinished: string[];
  /** See Subtrees. */
  subtrees: string[];
  bytes: number;
  /** Some of the lines' numbers, and where they start. */
  marks: [number: number, offset: number][];
}

const MARK_EVERY_BYTES = 32 * KIB;

export class OutlineWriter {
  readonly packed: PackedWriter;
  private readonly rules: OutlineRules;
  private readonly subtrees: Subtrees;
  private readonly unfinished = new Set<string>();
  private readonly marks: OutlineLabel['marks'] = [];

  constructor(file: DiskFile, start: Head, rules: OutlineRules) {
    this.packed = new PackedWriter(file);
    this.rules = rules;
    this.subtrees = new Subtrees(start.lines);
  }

  /** `line` is undefined for one that cannot be read. */
  add(line: Line | undefined, lineHash: string): void {
    const { packed, rules, marks } = this;
    this.subtrees.add(lineHash);
    if (!line) return;
    if (line.task !== undefined) this.unfinished[rules.endsTask(line) ? 'delete' : 'add'](line.task);
    const json = rules.outlineOf(line);
    if (!json) return;
    const marked = marks.at(-1)?.[1];
    if (marked === undefined || packed.bytes - marked >= MARK_EVERY_BYTES) marks.push([line.number, packed.bytes]);
    for (const part of [Buffer.from(`${line.number} `), json, Buffer.from('\n')]) packed.add(part);
  }

  async finish(label: ArchiveLabel, archiveSum: string): Promise<void> {
    const { packed, marks } = this;
    const own = { unfinished: [...this.unfinished], subtrees: this.subtrees.toBase64(), bytes: packed.bytes, marks };
    await packed.finish({ ...label, archiveSum, ...own } satisfies OutlineLabel);
  }
}

function split(row: Buffer): [number: number, json: Buffer] {
  const space = row.indexOf(' ');
  return [Number(row.toString('latin1', 0, space)), row.subarray(space + 1)];
}

/** Each line is good only until the next is asked for. */
export function* outlinedLines(outline: PackedReader<OutlineLabel>): Generator<Line> {
  for (const rows of scanLines(outline, 0, outline.contents.label.bytes)) {
    for (const row of rows) yield parseLine(...split(row)) as Line;
  }
}

export function findOutlined(outline: PackedReader<OutlineLabel>, number: number): Buffer | undefined {
  const { marks, bytes } = outline.contents.label;
  const next = countWhile(marks.length, (index) => (marks[index]?.[0] as number) <= number);
  const [marked, from] = marks[next - 1] ?? [];
  if (from === undefined) return undefined;
  const rows = readBytes(outline, from, (marks[next]?.[1] ?? bytes) - from);
  const start = marked === number ? 0 : rows.indexOf(`\n${number} `) + 1;
  if (start === 0 && marked !== number) return undefined;
  return Buffer.from(split(rows.subarray(start, rows.indexOf('\n', start)))[1]);
}
