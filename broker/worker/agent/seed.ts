import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf } from '../../../shared/errors.ts';
import { sha256 } from '../../../shared/hash.ts';
import { SEED_FILE, type Seed } from '../../../shared/seed.ts';

/** Holds each file's hash and mode as they were last seeded, by its path in the home. */
const SEEDED_FILE = '.boxlog-seeded.json';
type Seeded = Record<string, { hash: string; mode: number }>;

const inHome = (path: string): string => join(homedir(), path);

/** A JSON file in the task's home; empty if there is none. */
export function readHomeJson(path: string): object {
  return fs.existsSync(inHome(path)) ? JSON.parse(fs.readFileSync(inHome(path), 'utf8')) : {};
}

export function writeHomeJson(path: string, value: object): void {
  fs.writeFileSync(inHome(path), JSON.stringify(value, undefined, 2), { mode: 0o600 });
}

function isFolderWithoutFiles(path: string): boolean {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return false;
  return fs.readdirSync(path).every((name) => isFolderWithoutFiles(join(path, name)));
}

/** Applies only what has changed outside since the last seed, so a change made inside lasts until then. */
function unpack(seed: Seed): void {
  const before = readHomeJson(SEEDED_FILE) as Seeded;
  const seeded: Seeded = {};
  // Removals go first, since a file may have become a folder outside, or a folder a file.
  for (const [path, { hash }] of Object.entries(before)) {
    const file = inHome(path);
    if (!seed[path] && fs.existsSync(file) && sha256(fs.readFileSync(file, 'base64')) === hash) fs.rmSync(file);
  }
  for (const [path, { base64, executable }] of Object.entries(seed)) {
    const file = inHome(path);
    const [hash, mode] = [sha256(base64), executable ? 0o755 : 0o644];
    seeded[path] = { hash, mode };
    if (before[path]?.hash === hash && fs.existsSync(file)) {
      if (before[path].mode !== mode) fs.chmodSync(file, mode);
      continue;
    }
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.rmSync(file, { force: true, recursive: isFolderWithoutFiles(file) });
    fs.writeFileSync(file, base64, { encoding: 'base64', mode });
  }
  writeHomeJson(SEEDED_FILE, seeded);
}

/** Puts the user's instructions, skills and settings into the task's home, if it was given any. */
export function unpackSeed(): void {
  // A task that was given a seed has HOME. Without it, a uid with no account has no home to look in.
  if (!process.env.HOME || !fs.existsSync(inHome(SEED_FILE))) return;
  try {
    unpack(readHomeJson(SEED_FILE) as Seed);
    fs.rmSync(inHome(SEED_FILE));
  } catch (error) {
    throw new Error(
      `Your settings could not be put in the task's home (${messageOf(error)}). To start afresh: boxlog homes rm`,
    );
  }
}
