import { Refusal } from '../../../shared/errors.ts';
import type { Disk } from '../../system/disk.ts';
import type { Gap } from '../stored-log.ts';
import type { ArchiveLabel, OutlineLabel } from './outline.ts';
import { ArchiveDamaged, PackedReader } from './packed-reader.ts';
import type { Places } from './places.ts';

export const ARCHIVE_ADVICE = 'Put the right file back from a backup, or take this one away.';
const OUTLINE_ADVICE = 'Restore it from a backup. Or delete it, and the next start makes it anew from its archive.';

export const archiveName = ({ start, end }: Pick<ArchiveLabel, 'start' | 'end'>): string =>
  `${start.lines + 1}-${end.lines}`;

/** A closed part of the log: its gzip file, its outline, or both. */
export class Archive {
  readonly name: string;
  readonly label: ArchiveLabel;
  readonly packed: PackedReader<ArchiveLabel>;
  /** Undefined if the outline is lost or damaged. That matters only if the archive is taken away too. */
  readonly outline: PackedReader<OutlineLabel> | undefined;
  /** The index was built while the file was away, so its lines cannot be found until the next boot, even if it is back. */
  isUnindexed = false;
  private readonly disk: Disk;

  /** Throws ArchiveDamaged if neither file tells what it is. */
  constructor(disk: Disk, places: Places, name: string) {
    this.disk = disk;
    this.name = name;
    const path = places.archive(name);
    if (disk.sizeOf(places.outline(name)) !== undefined) {
      const outline = new PackedReader<OutlineLabel>(disk, places.outline(name), OUTLINE_ADVICE);
      try {
        // Reading `contents` throws if the outline is damaged.
        if (outline.contents) this.outline = outline;
      } catch (error) {
        if (!(error instanceof ArchiveDamaged) || disk.sizeOf(path) === undefined) throw error;
      }
    }
    const outlined = this.outline?.contents.label;
    const advice = outlined ? ARCHIVE_ADVICE : 'Put the right file back from a backup.';
    this.packed = new PackedReader(disk, path, advice, outlined?.archiveSum);
    this.label = outlined ?? this.packed.contents.label;
    if (archiveName(this.label) !== name) {
      const renamed = outlined ? places.outline(name) : path;
      throw new ArchiveDamaged(`${renamed} is for lines ${archiveName(this.label)}. Give it back its name.`);
    }
  }

  /** The size of its file; undefined if that was taken away. */
  get packedBytes(): number | undefined {
    return this.disk.sizeOf(this.packed.path);
  }

  get isMissing(): boolean {
    return this.isUnindexed || this.packedBytes === undefined;
  }

  get gap(): Gap {
    const { start, end } = this.label;
    const { subtrees } = this.neededOutline().contents.label;
    return { first: start.lines + 1, last: end.lines, file: this.packed.path, lastHash: end.hash, subtrees };
  }

  neededOutline(): PackedReader<OutlineLabel> {
    if (this.outline) return this.outline;
    throw new ArchiveDamaged(`${this.packed.path} is missing, and has no outline to stand in for it. Put it back.`);
  }

  /** For a read of one of its lines while it is missing. */
  refusal(): Refusal {
    const cure = this.isUnindexed ? 'Put it back and restart the core' : 'Put it back';
    const why = `Lines ${this.name} of the log are missing, because ${this.packed.path} was taken away.`;
    return new Refusal('not_found', `${why} ${cure} to read them.`);
  }
}
