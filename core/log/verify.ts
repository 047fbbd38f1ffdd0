import { realDisk } from '../system/disk.ts';
import type { ArchiveLabel } from './archive/outline.ts';
import { ArchiveDamaged, PackedReader } from './archive/packed-reader.ts';
import { ChainCheck, type Damage, type DamageRecord, type Head } from './chain.ts';
import type { LogFile } from './log-file.ts';
import type { Progress } from './replay.ts';
import { scanLines } from './scan.ts';
import type { Gap } from './stored-log.ts';

/** A line's `seq` and hash, kept somewhere that the box cannot write. */
export interface KeptHead {
  seq: number;
  hash: string;
}

export interface Verdict {
  head: Head;
  damage: DamageRecord;
  /** Why the log does not hold the kept head. */
  headProblem?: string;
  gaps: Gap[];
  /** What is wrong with each archive, or outline, that is damaged or from another log. */
  archiveProblems: Damage[];
}

export interface VerifyOptions {
  kept?: KeptHead;
  progress?: Progress;
  /** Is given every line in order, and each gap in the place of its lines. */
  see?(part: Buffer[] | Gap): void;
}

type KeptLine = { number: number; hash: string };

function problemWith({ seq, hash }: KeptHead, line: KeptLine | undefined, { head, gaps }: Verdict): string | undefined {
  if (seq === 0 || line?.hash === hash) return undefined;
  if (line) return `line ${line.number} does not have the kept hash, so it or a line before it was rewritten`;
  const gap = gaps.find(({ first, last }) => first <= seq && seq <= last);
  if (gap) return `the kept head is seq ${seq}, which cannot be checked while ${gap.file} is missing`;
  return `the kept head is seq ${seq}, which the log does not have (it ends at ${head.seq}), so it was shortened`;
}

/** Parses and checks every line up to `end`. Pauses after each megabyte, so that signals and messages get through. */
export async function verifyLog(log: LogFile, end: number, options: VerifyOptions = {}): Promise<Verdict> {
  const { kept, progress, see } = options;
  const chain = new ChainCheck();
  const { head, damage } = chain;
  const verdict: Verdict = { head, damage, gaps: [], archiveProblems: [] };
  let keptLine: KeptLine | undefined;

  async function checkLines(from: number, to: number): Promise<void> {
    for (const lines of scanLines(log, from, to)) {
      for (const bytes of lines) {
        const line = chain.next(bytes);
        if (kept && line?.seq === kept.seq) keptLine = { number: line.number, hash: head.hash };
      }
      see?.(lines);
      progress?.(head.bytes, end);
      await new Promise(setImmediate);
    }
  }

  for (const stretch of log.stretches(0, end)) {
    const archive = log.archiveAt('bytes', head.bytes);
    try {
      if (Array.isArray(stretch)) {
        await checkLines(...stretch);
        // The next line's `prev` would show a changed last line too, but that line may be in a gap, or not exist.
        if (archive && head.bytes === archive.label.end.bytes && head.hash !== archive.label.end.hash)
          throw new ArchiveDamaged(`${archive.packed.path} does not end in the line that it was closed with.`);
      } else {
        verdict.gaps.push(stretch.gap);
        see?.(stretch.gap);
        chain.skip(stretch.label);
        if (kept?.seq === head.seq) keptLine = { number: head.lines, hash: head.hash };
      }
      archive?.outline?.checkAll();
    } catch (error) {
      if (!(error instanceof ArchiveDamaged) || !archive) throw error;
      // The others are still worth checking, so that one run names them all.
      verdict.archiveProblems.push({ line: archive.label.start.lines + 1, message: error.message.slice(0, -1) });
      chain.skip(archive.label);
    }
  }
  progress?.(end, end);
  return { ...verdict, headProblem: kept && problemWith(kept, keptLine, verdict) };
}

/** Checks one archive by itself, wherever it is kept. Throws ArchiveDamaged unless its lines are those of its label. */
export function verifyArchive(path: string, progress?: Progress): ArchiveLabel {
  const packed = new PackedReader<ArchiveLabel>(realDisk, path, 'Use another copy.');
  const { label } = packed.contents;
  const { start, end } = label;
  const chain = new ChainCheck(start);
  for (const lines of scanLines(packed, 0, end.bytes - start.bytes)) {
    for (const bytes of lines) chain.next(bytes);
    progress?.(chain.head.bytes - start.bytes, end.bytes - start.bytes);
  }
  const problem = chain.damage.first?.message ?? (chain.head.hash !== end.hash && 'its last line was changed');
  if (problem) throw new ArchiveDamaged(`${path} is damaged: ${problem}.`);
  return label;
}
