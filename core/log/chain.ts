import { hash } from 'node:crypto';
import { FIRST_PREV } from '../../shared/line.ts';
import { endsInReturn, hashLine, type Line, parseLine } from './line.ts';

/** Where a log ends: all that it takes to check or write the next line. */
export interface Head {
  lines: number;
  bytes: number;
  /** The highest `seq` so far. */
  seq: number;
  /** Of the last line's bytes. */
  hash: string;
  /** Whether some line has had a `prev`. From then on all must. */
  chained: boolean;
}

export const EMPTY_HEAD: Head = { lines: 0, bytes: 0, seq: 0, hash: FIRST_PREV, chained: false };

export interface Damage {
  line: number;
  message: string;
}

/** The damage in a log up to some line. */
export interface DamageRecord {
  count: number;
  first?: Damage;
  /** The first that no `security` note has accepted. */
  unaccepted?: Damage;
  /** Covers every damaged line, so that a note accepts exactly the damage that was there when it was written. */
  digest: string;
}

export const NO_DAMAGE: DamageRecord = { count: 0, digest: '' };

/** The `data` of the `security` note that accepts all damage before it. */
export function acceptance({ count, unaccepted, digest }: DamageRecord): object {
  return { acceptedDamage: { line: unaccepted?.line, message: unaccepted?.message, count, digest } };
}

/** A damaged `seq` above this is not followed, or the ones after it would soon be too large to count exactly. */
const LARGEST_SEQ = 2 ** 52;

/** Names the cause where it is one that copying or editing a file brings about. */
function whyUnreadable(bytes: Buffer): string {
  const start = bytes.toString('latin1', 0, 8);
  if (/^\r?$/.test(start)) return 'is empty';
  if (/^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)/.test(start))
    return 'begins with a byte order mark (BOM), as some editors add';
  return 'is not a JSON object with a seq and a type';
}

const NOT_HASHED = '';

/** Checks `seq` and `prev` of one line after another. */
export class ChainCheck {
  readonly head: Head;
  readonly damage: DamageRecord;
  /** Lines that end before this byte are not hashed here, because another process checks their hashes. */
  unhashedBytes = 0;
  private readonly read: typeof parseLine;

  constructor(head = EMPTY_HEAD, damage = NO_DAMAGE, read = parseLine) {
    this.head = { ...head };
    this.damage = { ...damage };
    this.read = read;
  }

  /** Returns the line if it can be read, even where it breaks the chain. */
  next(bytes: Buffer): Line | undefined {
    const { head } = this;
    const number = head.lines + 1;
    const line = this.read(number, bytes);
    const lineHash = head.bytes + bytes.length < this.unhashedBytes ? NOT_HASHED : hashLine(bytes);
    const problem = this.problemOf(number, line, bytes);
    if (problem) this.record({ line: number, message: problem }, lineHash);
    else if (this.damage.unaccepted && this.accepts(line as Line)) this.damage.unaccepted = undefined;
    head.lines = number;
    head.bytes += bytes.length + 1;
    head.hash = lineHash;
    head.seq = this.highestSeq(line, bytes);
    if (line?.prev !== undefined) head.chained = true;
    return line;
  }

  /** Moves past an archive that cannot be read, to the head and the damage that its label records. */
  skip({ end, damage }: { end: Head; damage: DamageRecord }): void {
    Object.assign(this.head, end);
    if (!this.damage.unaccepted) Object.assign(this.damage, damage);
  }

  private highestSeq(line: Line | undefined, bytes: Buffer): number {
    const { seq } = this.head;
    if (line) return line.seq > LARGEST_SEQ ? seq : Math.max(seq, line.seq);
    // Someone may have been answered for this line, so its seq must not go to another event.
    const start = `{"seq":${seq + 1},`;
    return bytes.toString('latin1', 0, start.length) === start ? seq + 1 : seq;
  }

  private problemOf(number: number, line: Line | undefined, bytes: Buffer): string | undefined {
    const { head } = this;
    if (!line) return `line ${number} ${whyUnreadable(bytes)}`;
    if (line.seq !== head.seq + 1) return `line ${number} has seq ${line.seq} where ${head.seq + 1} should be`;
    if (line.prev === undefined) return head.chained ? `line ${number} has no prev, but lines before it do` : undefined;
    if (endsInReturn(bytes)) return `line ${number} ends in CRLF where the box writes LF alone`;
    if (line.prev === head.hash || head.hash === NOT_HASHED) return undefined;
    if (number === 1) return 'line 1 has a prev that is not 64 zeros';
    return `line ${number - 1} does not have the hash that line ${number} gives as prev, so one of them was changed`;
  }

  private record(found: Damage, lineHash: string): void {
    const { damage } = this;
    damage.count++;
    damage.first ??= found;
    damage.unaccepted ??= found;
    damage.digest = hash('sha256', `${damage.digest} ${found.line} ${this.head.hash} ${lineHash}`);
  }

  private accepts({ event }: Line): boolean {
    if (event.type !== 'note' || event.track !== 'security') return false;
    return (event.data as { acceptedDamage?: { digest?: string } })?.acceptedDamage?.digest === this.damage.digest;
  }
}
