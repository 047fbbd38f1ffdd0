// People write keys into their own scripts, and into an environment's `activate`. A task gets such a file without them.
import * as fs from 'node:fs';
import { LRUCache } from 'lru-cache';
import { KIB, MIB } from '../../../shared/limits.ts';
import type { Span } from '../../../shared/scrub/spans.ts';
import { stampOf } from '../../files/tree.ts';
import { unsettledMs } from '../../files/view/settled.ts';
import { keysIn, replaceKeys, type TextKind } from './written-keys.ts';

/** The search takes about a second for every 15 MiB. */
const SCRIPT_BYTES = 32 * MIB;
/** Nobody writes a longer JavaScript file by hand. */
const BUNDLE_BYTES = 128 * KIB;
/** Reading alone is quick, and nothing of it is kept. */
const TOO_LONG_COUNTS = MIB;
/** A larger script with an archive in it is an installed program, like machine code. */
const COPIED_ARCHIVE_BYTES = MIB;
const REMEMBERED_KEYS = 20_000;
const REMEMBERED_TEXT = { maxSize: 4 * MIB, maxEntrySize: 256 * KIB };
/** What remembering a file takes beside its text. */
const ENTRY_BYTES = 200;

/** A NUL with many control characters after it. A script may hold a stray one. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
const END_OF_TEXT = /\0(?:[^\0-\x08\x0e-\x1a]{0,64}[\0-\x08\x0e-\x1a]){7}/;

const UTF_16 = /^(\xff\xfe|\xfe\xff)/;

const SETTINGS_NAME = /\.(ini|cfg|cnf|conf|config|ya?ml|properties|xml|env)$|^(config|settings)$/i;

const TOO_LONG = `#!/bin/sh
echo "$0: this script is too long for boxlog to search it for keys. To share it as it is, add: --mount $0" >&2
exit 126
`;

/** An open file of a toolchain. */
interface Script {
  fd: number;
  stats: fs.Stats;
  name: string;
  /** Differs once the file has changed, if it `isSettled`. */
  version: string;
  isSettled: boolean;
}

/** By each file's version. A start looks at hundreds, and they seldom change. */
const found = new LRUCache<string, Span[]>({ maxSize: REMEMBERED_KEYS, sizeCalculation: ({ length }) => length + 1 });
/** The same for what a task gets of the smaller ones, and how much of them was read for that. */
const shown = new LRUCache<string, { bytes: Buffer | undefined; read: number }>({
  ...REMEMBERED_TEXT,
  sizeCalculation: ({ bytes }) => (bytes?.length ?? 0) + ENTRY_BYTES,
});

function readStart(fd: number, bytes: number): string {
  const buffer = Buffer.allocUnsafe(bytes);
  return buffer.toString('latin1', 0, fs.readSync(fd, buffer, 0, bytes, 0));
}

/** What follows the text is machine code, or an archive that the script unpacks. */
function readText(fd: number, size: number): { text: string; isAll: boolean } {
  for (let bytes = 4 * KIB; ; bytes *= 32) {
    const start = readStart(fd, Math.min(bytes, size, SCRIPT_BYTES + 1));
    const end = start.search(END_OF_TEXT);
    if (end >= 0) return { text: start.slice(0, end), isAll: false };
    if (bytes >= size || bytes > SCRIPT_BYTES) return { text: start, isAll: true };
  }
}

/** Windows's editors and PowerShell save UTF-16 with a BOM. Its NULs would pass for machine code. */
function wideTextToShow(script: Script, isBigEndian: boolean): string {
  const inOrder = (bytes: Buffer) => (isBigEndian ? bytes.swap16() : bytes);
  const bytes = Buffer.from(readStart(script.fd, script.stats.size), 'latin1');
  const even = bytes.length - (bytes.length % 2);
  const text = inOrder(bytes.subarray(0, even)).toString('utf16le');
  const shown = inOrder(Buffer.from(replaceKeys(text, keysOf(script, text)), 'utf16le'));
  return shown.toString('latin1') + bytes.toString('latin1', even);
}

function kindOf(name: string, text: string): TextKind {
  const isJavaScript = /\.[cm]?js$/.test(name) || /^#!.{0,256}[/ ](node|nodejs|deno|bun)\s/.test(text);
  if (isJavaScript && text.length > BUNDLE_BYTES) return 'bundle';
  return SETTINGS_NAME.test(name) && !text.startsWith('#!') ? 'settings' : 'script';
}

/** `stats` are from before the text was read. If the file has changed since, the text may be of either version. */
const isUnchanged = ({ fd, stats, isSettled }: Script): boolean =>
  isSettled && stampOf(fs.fstatSync(fd)) === stampOf(stats);

function keysOf(script: Script, text: string): Span[] {
  const kind = kindOf(script.name, text);
  if (!isUnchanged(script)) return keysIn(text, kind);
  const keys = found.get(script.version) ?? keysIn(text, kind);
  found.set(script.version, keys);
  return keys;
}

/** With a character for each byte. */
function textToShow(script: Script, count: (bytes: number) => void): string | undefined {
  const { fd, stats } = script;
  const { text, isAll } = readText(fd, stats.size);
  const isWide = UTF_16.test(text);
  const bytes = isWide ? stats.size : text.length;
  count(bytes > SCRIPT_BYTES ? TOO_LONG_COUNTS : bytes);
  if (bytes > SCRIPT_BYTES) return TOO_LONG;
  if (isWide) return wideTextToShow(script, text.startsWith('\xfe'));
  const keys = keysOf(script, text);
  if (isAll) return replaceKeys(text, keys);
  if (keys.length === 0 && (stats.size > COPIED_ARCHIVE_BYTES || !text.startsWith('#!'))) return undefined;
  if (stats.size > SCRIPT_BYTES) return TOO_LONG;
  count(stats.size - text.length);
  return replaceKeys(text, keys) + readStart(fd, stats.size).slice(text.length);
}

/** What a task gets for an open file. Undefined if that is the file itself. `count` is told how much is read, and may throw. */
export function scriptToShow(
  fd: number,
  stats: fs.Stats,
  name: string,
  count: (bytes: number) => void,
): Buffer | undefined {
  const version = `${stats.dev} ${stampOf(stats)} ${name}`;
  const known = shown.get(version);
  if (known) {
    count(known.read);
    return known.bytes;
  }
  const script = { fd, stats, name, version, isSettled: unsettledMs(stats.ctimeMs) === 0 };
  let read = 0;
  const text = textToShow(script, (bytes) => {
    read += bytes;
    count(bytes);
  });
  // Not from Node's pool, which a small part would keep alive whole.
  const bytes = text === undefined ? undefined : Buffer.alloc(text.length, text, 'latin1');
  if (isUnchanged(script)) shown.set(version, { bytes, read });
  return bytes;
}
