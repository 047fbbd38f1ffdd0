// One file's part of a patch that `git apply` takes. All text here has a character for each byte.
import { constants, deflateRawSync } from 'node:zlib';
import { MIB } from '../../../shared/limits.ts';
import { hashOf, readPieces, readWhole } from '../content.ts';
import type { RawPath } from '../tree.ts';
import type { Side } from '../work.ts';
import { hunks } from './hunks.ts';

/** A larger file goes into the patch as binary, which is streamed. */
const TEXT_BYTES = 8 * MIB;
const COMPARED_TIMES_SIZE = 16;
const BINARY_LINE_BYTES = 52;
const BASE85 = Buffer.from('0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~');
const NO_BLOB = '0'.repeat(40);
const ZLIB_HEADER = Buffer.of(0x78, 0x9c);
const ADLER_BASE = 65521;
/** So many bytes can be summed before the sums outgrow 31 bits. */
const ADLER_RUN_BYTES = 3800;

/** A file or link of which the box has the content. */
export type Blob = Side & Required<Pick<Side, 'at'>>;
export type Write = (text: string) => void;

const gitMode = ({ kind, mode }: Blob) => (kind === 'link' ? '120000' : mode & 0o100 ? '100755' : '100644');

/** A name as git writes it: quoted, with octal escapes, unless it is plain. */
export function quoted(name: RawPath): string {
  if (!/[^!-~]|["\\]/.test(name)) return name;
  const escaped = (byte: string) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${name.replace(/[^ -~]|["\\]/g, escaped)}"`;
}

/** The memory that comparing the two sides of a file may take. Short lines take the most. */
export function memoryToCompare(...sides: (Side | undefined)[]): number {
  return sides.reduce((sum, side) => sum + (side && side.size <= TEXT_BYTES ? COMPARED_TIMES_SIZE * side.size : 0), 0);
}

/** Undefined for a binary file. */
export function textOf(blob: Blob | undefined): string | undefined {
  if (!blob) return '';
  if (blob.size > TEXT_BYTES) return undefined;
  const bytes = readWhole(blob, blob.at);
  return bytes.includes(0) ? undefined : bytes.toString('latin1');
}

const blobId = (blob: Blob | undefined) => (blob ? hashOf(blob, blob.at, 'sha1', `blob ${blob.size}\0`) : NO_BLOB);

/** Git's form: each line has a letter for its length, then five digits for every four bytes. */
function base85Lines(bytes: Buffer): string {
  const text = Buffer.allocUnsafe(Math.ceil(bytes.length / BINARY_LINE_BYTES) * 67);
  const padded = Buffer.concat([bytes], bytes.length + 3);
  let end = 0;
  for (let start = 0; start < bytes.length; start += BINARY_LINE_BYTES) {
    const length = Math.min(BINARY_LINE_BYTES, bytes.length - start);
    text[end++] = BASE85[9 + length] as number;
    for (let at = start; at < start + length; at += 4, end += 5) {
      for (let [digit, word] = [4, padded.readUInt32BE(at)]; digit >= 0; digit--, word = Math.floor(word / 85)) {
        text[end + digit] = BASE85[word % 85] as number;
      }
    }
    text[end++] = 0x0a;
  }
  return text.toString('latin1', 0, end);
}

/** Node's zlib streams only on the event loop, so the pieces are packed singly and the stream's checksum is made here. */
function writeBinary(blob: Blob | undefined, write: Write): void {
  let [low, high] = [1, 0];
  write(`GIT binary patch\nliteral ${blob?.size ?? 0}\n${base85Lines(ZLIB_HEADER)}`);
  const pack = (piece: Buffer) => {
    for (let start = 0; start < piece.length; start += ADLER_RUN_BYTES) {
      const end = Math.min(start + ADLER_RUN_BYTES, piece.length);
      for (let at = start; at < end; at++) {
        low += piece[at] as number;
        high += low;
      }
      [low, high] = [low % ADLER_BASE, high % ADLER_BASE];
    }
    write(base85Lines(deflateRawSync(piece, { finishFlush: constants.Z_SYNC_FLUSH })));
  };
  if (blob) readPieces(blob, blob.at, pack);
  const checksum = Buffer.of(high >> 8, high & 0xff, low >> 8, low & 0xff);
  write(`${base85Lines(Buffer.concat([deflateRawSync(Buffer.alloc(0)), checksum]))}\n`);
}

/** The two sides are of one kind. */
export function writePatch(path: RawPath, before: Blob | undefined, after: Blob | undefined, write: Write): void {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const [oldMode, newMode] = [before && gitMode(before), after && gitMode(after)];
  const [oldId, newId] = [blobId(before), blobId(after)];
  if (oldId === newId && oldMode === newMode) return;
  const [oldText, newText] = oldId === newId ? [] : [textOf(before), textOf(after)];

  write(`diff --git ${a} ${b}\n`);
  if (!before) write(`new file mode ${newMode}\n`);
  else if (!after) write(`deleted file mode ${oldMode}\n`);
  else if (oldMode !== newMode) write(`old mode ${oldMode}\nnew mode ${newMode}\n`);
  if (oldId === newId) return;
  write(`index ${oldId}..${newId}${oldMode === newMode ? ` ${newMode}` : ''}\n`);
  if (oldText === undefined || newText === undefined) writeBinary(after, write);
  else if (oldText !== newText)
    write(`--- ${before ? a : '/dev/null'}\n+++ ${after ? b : '/dev/null'}\n${hunks(oldText, newText)}`);
}
