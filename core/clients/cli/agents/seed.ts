// Reads the user's own instructions, skills and settings for an agent, and never their credentials.
import { isUtf8 } from 'node:buffer';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf } from '../../../../shared/errors.ts';
import { SEED_BYTES } from '../../../../shared/link/attach.ts';
import { Scrubber } from '../../../../shared/scrub/scrubber.ts';
import type { Seed } from '../../../../shared/seed.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { withoutKeys } from '../../../sandbox/toolchains/written-keys.ts';
import { ifPresent, isWithin } from '../../../system/files.ts';
import type { Caller } from '../toolchains/caller.ts';
import type { KnownAgent } from './known.ts';

/** Half of what the core takes, since the files travel as base64. */
const CONTENT_BYTES = SEED_BYTES / 2;
const MOST_FILES = 4000;
const MOST_DEPTH = 12;
/** Hidden files, installed packages, and names under which people and programs keep keys. */
const NEVER =
  /^\.|^(node_modules|__pycache__|id_\w+)$|\.(env|pem|key|p12|pfx)$|(credentials?|secrets?|tokens?|auth)(\.(json|ya?ml|toml|txt))?$/i;

const SKILL_FILE = 'SKILL.md';

/** Where a skill's own files lie. Tools that manage a home link each file, so that is beside the real SKILL.md. */
function skillAt(folder: string): string | undefined {
  const file = ifPresent(() => fs.realpathSync.native(join(folder, SKILL_FILE)));
  return file && (basename(file) === SKILL_FILE ? dirname(file) : fs.realpathSync.native(folder));
}

/**
 * Whether a link may be followed. Someone else may have written a skill, so a link inside one may lead only to Markdown
 * in that skill. A link elsewhere may lead to any Markdown file, or to a skill's folder.
 */
function isFairLink(path: string, skill: string | undefined): boolean {
  const real = fs.realpathSync.native(path);
  const isMarkdown = real.endsWith('.md') && fs.statSync(real).isFile();
  return skill === undefined
    ? isMarkdown || fs.existsSync(join(real, SKILL_FILE))
    : isMarkdown && isWithin(real, skill);
}

class SeedReader {
  readonly seed: Seed = {};
  readonly problems: string[] = [];
  private readonly scrubber = new Scrubber({ values: [], credentials: [], leavesCommands: true });
  private bytes = 0;
  private files = 0;
  readonly scrub = (text: string): string => withoutKeys(this.scrubber.scrub(text));

  /** Adds a file, or a folder with all in it. What cannot be read is left out, and named among the problems. */
  add(from: string, to: string, clean = this.scrub, depth = 0, skill?: string): void {
    try {
      const stats = ifPresent(() => fs.statSync(from));
      if (!stats || (depth > 0 && fs.lstatSync(from).isSymbolicLink() && !isFairLink(from, skill))) return;
      if (stats.isFile()) this.addFile(from, to, stats, clean);
      if (!stats.isDirectory() || depth === MOST_DEPTH) return;
      const inSkill = skill ?? skillAt(from);
      for (const name of fs.readdirSync(from).sort()) {
        const isSkill =
          basename(to) === 'skills' && !name.startsWith('.') && fs.existsSync(join(from, name, SKILL_FILE));
        if (this.files > MOST_FILES) break;
        if (isSkill || !NEVER.test(name)) this.add(join(from, name), join(to, name), clean, depth + 1, inSkill);
      }
    } catch (error) {
      // The parser's own message would quote the file.
      this.problems.push(`${from} is left out: ${error instanceof SyntaxError ? 'it is not JSON' : messageOf(error)}.`);
    }
  }

  private addFile(from: string, to: string, { size, mode }: fs.Stats, clean: (text: string) => string): void {
    if (++this.files > MOST_FILES || this.bytes + size > CONTENT_BYTES) {
      throw new Error(`a home is seeded with at most ${MOST_FILES} files and ${formatSize(CONTENT_BYTES)}`);
    }
    this.bytes += size;
    const read = fs.readFileSync(from);
    // A file that is not UTF-8 may still be a script with a key in it. Latin-1 leaves all its other bytes as they are.
    const isText = clean !== this.scrub || isUtf8(read);
    const content = isText
      ? Buffer.from(clean(new TextDecoder().decode(read)))
      : Buffer.from(clean(read.toString('latin1')), 'latin1');
    this.seed[to] = { base64: content.toString('base64'), executable: (mode & 0o100) !== 0 };
  }
}

export function readSeed(
  agent: KnownAgent,
  { home, env }: Pick<Caller, 'home' | 'env'>,
): { seed: Seed; problems: string[] } {
  const folder = env[agent.folderVariable] || join(home, agent.folder);
  const reader = new SeedReader();
  const { file, clean } = agent.settings;
  reader.add(join(folder, file), join(agent.folder, file), (text) => clean(text, folder, reader.scrub));
  for (const name of agent.seeded) reader.add(join(folder, name), join(agent.folder, name));
  for (const path of agent.seededBeside) reader.add(join(home, path), path);
  return reader;
}
