import { codeOf } from '../../shared/errors.ts';
import type { Disk, DiskFile } from '../system/disk.ts';
import type { Archive } from './archive/archive.ts';
import { type Catalog, readCatalog } from './archive/catalog.ts';
import { Places } from './archive/places.ts';
import { type Damage, EMPTY_HEAD, type Head } from './chain.ts';
import { hashLine } from './line.ts';
import { endOfLastLine, lineEndingAt, scanLines } from './scan.ts';
import { countWhile } from './sorted.ts';

/** The whole log as one file: the archives unpacked, then log.jsonl. Archiving changes no byte's position in it. */
export class LogFile implements DiskFile {
  readonly places: Places;
  readonly archives: Archive[];
  readonly overlapping: Archive[];
  /** log.jsonl itself. */
  own: DiskFile;

  /** Throws ArchiveDamaged if the archives do not fit together. */
  static open(disk: Disk, path: string, mode: 'read' | 'create'): LogFile {
    const places = new Places(path);
    if (disk.sizeOf(path) === undefined && readCatalog(disk, places, undefined).archives.length > 0) {
      throw new Error(
        `${path} is missing, though its archives are there. Restore it. To go on from the last archive instead, ` +
          'and give up all that came after it, make an empty file of that name.',
      );
    }
    // The file is opened first. If a running core archives it meanwhile, the new archive then counts as overlapping.
    const own = disk.open(path, mode);
    try {
      return new LogFile(places, own, readCatalog(disk, places, own));
    } catch (error) {
      own.close();
      throw error;
    }
  }

  private constructor(places: Places, own: DiskFile, { archives, overlapping }: Catalog) {
    this.places = places;
    this.own = own;
    this.archives = archives;
    this.overlapping = overlapping;
  }

  /** The log's head before the first line of log.jsonl. */
  get start(): Head {
    return this.archives.at(-1)?.label.end ?? EMPTY_HEAD;
  }

  size(): number {
    return this.start.bytes + this.own.size();
  }

  /** Throws a 404 that names the archive, if the bytes are in one that was taken away. */
  read(into: Buffer, position: number): number {
    let filled = 0;
    for (
      let archive = this.archiveAt('bytes', position);
      archive;
      archive = this.archiveAt('bytes', position + filled)
    ) {
      let count: number;
      try {
        count = archive.packed.read(into.subarray(filled), position + filled - archive.label.start.bytes);
      } catch (error) {
        throw codeOf(error) === 'ENOENT' ? archive.refusal() : error;
      }
      filled += count;
      if (count === 0 || filled === into.length) return filled;
    }
    return filled + this.own.read(filled ? into.subarray(filled) : into, position + filled - this.start.bytes);
  }

  write(bytes: Buffer, position: number): number {
    return this.own.write(bytes, position - this.start.bytes);
  }

  truncate(size: number): void {
    this.own.truncate(size - this.start.bytes);
  }

  sync(): void | Promise<void> {
    return this.own.sync();
  }

  close(): void {
    this.own.close();
  }

  /** The archive that holds what follows the log's first so many bytes, or lines. */
  archiveAt(unit: 'bytes' | 'lines', before: number): Archive | undefined {
    const { archives } = this;
    if (before >= this.start[unit]) return undefined;
    return archives[countWhile(archives.length, (index) => (archives[index] as Archive).label.end[unit] <= before)];
  }

  /** Where the last complete line before `limit` ends. */
  endOfLines(limit = this.size()): number {
    const { bytes } = this.start;
    return limit < bytes ? limit : bytes + endOfLastLine(this.own, limit - bytes);
  }

  /** Of the line whose newline is the byte before `end`. Undefined if no line ends there, or it cannot be read. */
  hashOfLineEndingAt(end: number): string | undefined {
    const archive = this.archiveAt('bytes', end - 1);
    if (archive?.label.end.bytes === end) return archive.label.end.hash;
    if (archive?.isMissing) return undefined;
    const [part, within] = archive
      ? [archive.packed, end - archive.label.start.bytes]
      : [this.own, end - this.start.bytes];
    return endOfLastLine(part, within) === within ? hashLine(lineEndingAt(part, within)) : undefined;
  }

  /** The stretches of bytes between two line boundaries, and in their places the archives that are missing. */
  *stretches(from: number, to: number): Generator<[from: number, to: number] | Archive> {
    for (let at = from; at < to; ) {
      const archive = this.archiveAt('bytes', at);
      const end = Math.min(to, archive?.label.end.bytes ?? to);
      yield archive?.isMissing ? archive : [at, end];
      at = end;
    }
  }

  /** As `scanLines`, with each archive that is missing in the place of its lines. */
  *walk(from: number, to: number): Generator<Buffer[] | Archive> {
    for (const stretch of this.stretches(from, to)) {
      if (Array.isArray(stretch)) yield* scanLines(this, ...stretch);
      else yield stretch;
    }
  }

  /**
   * The damage's message, with a hint if a missing or foreign archive may be the cause, or the archive that has the
   * line.
   */
  explain({ line, message }: Damage): string {
    const last = this.archives.at(-1)?.packed.path;
    if (last && line === this.start.lines + 1)
      return `${message}. It does not go on from ${last}, so that may be from another log, or a later archive may be missing`;
    const seq = line === 1 ? /has seq (\d+) where/.exec(message)?.[1] : undefined;
    if (seq)
      return `${message}. If lines 1-${Number(seq) - 1} were archived, they are missing from ${this.places.archives}`;
    const archive = this.archiveAt('lines', line - 1);
    return archive ? `${message} (in ${archive.packed.path})` : message;
  }
}
