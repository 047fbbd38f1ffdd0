import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf } from '../../../shared/errors.ts';
import { sha256 } from '../../../shared/hash.ts';
import { SEED_FILE, type Seed } from '../../../shared/seed.ts';

/** The hash of each file as it was last seeded. */
const SEEDED_FILE = '.boxlog-seeded.json';

const inHome = (path: string): string => join(homedir(), path);

/** A JSON file in the task's home; empty if there is none. */
export function readHomeJson<T extends object>(path: string): Partial<T> {
  return fs.existsSync(inHome(path)) ? JSON.parse(fs.readFileSync(inHome(path), 'utf8')) : {};
}

export function writeHomeJson(path: string, value: object): void {
  fs.writeFileSync(inHome(path), JSON.stringify(value, undefined, 2), { mode: 0o600 });
}

/** Writes the files that have changed outside since the last seed, so a change made inside lasts until then. */
function unpack(seed: Seed): void {
  const seeded = readHomeJson<Record<string, string>>(SEEDED_FILE);
  const hashes: Record<string, string> = {};
  for (const [path, { base64, executable }] of Object.entries(seed)) {
    const file = inHome(path);
    hashes[path] = sha256(base64);
    if (hashes[path] === seeded[path] && fs.existsSync(file)) continue;
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.rmSync(file, { force: true });
    fs.writeFileSync(file, base64, { encoding: 'base64', mode: executable ? 0o755 : 0o644 });
  }
  for (const [path, hash] of Object.entries(seeded)) {
    const file = inHome(path);
    if (!hashes[path] && fs.existsSync(file) && sha256(fs.readFileSync(file, 'base64')) === hash) fs.rmSync(file);
  }
  writeHomeJson(SEEDED_FILE, hashes);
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
