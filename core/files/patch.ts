import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createDeflate } from 'node:zlib';
import { MIB } from '../../shared/limits.ts';
import { type Location, openAt, targetAt } from './content.ts';
import { inThread } from './in-thread.ts';
import type { Layout } from './layout.ts';
import type { Entry, RawPath } from './tree.ts';

/** A larger file goes into the patch as binary, which is streamed. */
const TEXT_BYTES = 8 * MIB;
const BINARY_LINE_BYTES = 52;
const BASE85 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
const NO_BLOB = '0'.repeat(40);

export type Blob = Pick<Entry, 'kind' | 'mode' | 'size'> & { location: Location; on?: Layout };

/** A file or link that changed. The two sides are of one kind. */
export interface FileChange {
  path: RawPath;
  before?: Blob;
  after?: Blob;
}

const gitMode = ({ kind, mode }: Blob) => (kind === 'link' ? '120000' : mode & 0o100 ? '100755' : '100644');

/** A name as git writes it: quoted, with octal escapes, unless it is plain. */
function quoted(name: RawPath): string {
  if (!/[^!-~]|["\\]/.test(name)) return name;
  const escaped = (byte: string) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${name.replace(/[^ -~]|["\\]/g, escaped)}"`;
}

async function* chunksOf({ kind, size, location, on }: Blob): AsyncGenerator<Uint8Array> {
  if (kind === 'link') return yield on ? Buffer.from(await inThread('targetOnDisk', on, location)) : targetAt(location);
  yield* createReadStream('', {
    fd: on ? await inThread('openOnDisk', on, location) : openAt(location),
    end: size - 1,
  });
}

const read = (blob: Blob | undefined) => Readable.from(blob?.size ? chunksOf(blob) : []);

async function textOf(blob: Blob | undefined): Promise<string | undefined> {
  if (blob && blob.size > TEXT_BYTES) return undefined;
  const bytes = await buffer(read(blob));
  return bytes.includes(0) ? undefined : bytes.toString('latin1');
}

async function blobId(blob: Blob | undefined): Promise<string> {
  if (!blob) return NO_BLOB;
  const hash = createHash('sha1').update(`blob ${blob.size}\0`);
  for await (const chunk of read(blob)) hash.update(chunk);
  return hash.digest('hex');
}

/** Git's form: each line has a letter for its length, then five digits for every four bytes. */
function base85Lines(bytes: Buffer): string {
  let text = '';
  for (let start = 0; start < bytes.length; start += BINARY_LINE_BYTES) {
    const length = Math.min(BINARY_LINE_BYTES, bytes.length - start);
    const line = Buffer.concat([bytes.subarray(start, start + length)], Math.ceil(length / 4) * 4);
    text += BASE85.charAt(9 + length);
    for (let at = 0; at < line.length; at += 4) {
      const word = line.readUInt32BE(at);
      for (let unit = 85 ** 4; unit >= 1; unit /= 85) text += BASE85.charAt(Math.floor(word / unit) % 85);
    }
    text += '\n';
  }
  return text;
}

async function* binaryBody(blob: Blob | undefined): AsyncIterable<string> {
  yield `GIT binary patch\nliteral ${blob?.size ?? 0}\n`;
  // A failed read reaches the loop: the pipeline destroys its last stream with the error.
  for await (const chunk of pipeline(read(blob), createDeflate(), () => {})) yield base85Lines(chunk);
  yield '\n';
}

/** One file's part of a patch that `git apply` takes, a character for each byte. */
export async function* patchOf({ path, before, after }: FileChange): AsyncIterable<string> {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const [oldMode, newMode] = [before && gitMode(before), after && gitMode(after)];
  const [oldId, newId] = [await blobId(before), await blobId(after)];
  if (oldId === newId && oldMode === newMode) return;

  yield `diff --git ${a} ${b}\n`;
  if (!before) yield `new file mode ${newMode}\n`;
  else if (!after) yield `deleted file mode ${oldMode}\n`;
  else if (oldMode !== newMode) yield `old mode ${oldMode}\nnew mode ${newMode}\n`;
  if (oldId === newId) return;
  yield `index ${oldId}..${newId}${oldMode === newMode ? ` ${newMode}` : ''}\n`;

  const [oldText, newText] = [await textOf(before), await textOf(after)];
  if (oldText === undefined || newText === undefined) {
    yield* binaryBody(after);
  } else if (oldText !== newText) {
    yield `--- ${before ? a : '/dev/null'}\n+++ ${after ? b : '/dev/null'}\n`;
    yield await inThread('hunks', oldText, newText);
  }
}
