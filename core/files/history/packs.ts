// Saves a task's commits, and a spare copy of the owner's commits under them: the owner may amend or rebase those,
// and git drops the old ones in time.
import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import { MIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { asLines, type Git, linesOf, present } from '../git/run.ts';

/** The first of these numbers of commits that fits is saved. */
const SPARE_COMMITS = [200, 20, 1];
const SPARE_BYTES = 32 * MIB;

/** The commits that a repository must have to take a task's packs. */
export interface Footing {
  bases: string[];
  /** Enough in their place, together with the spare pack. Undefined if there is no such pack. */
  spareBases?: string[];
}

interface Tips {
  commits: string[];
  /** The tips of the owner's refs at the task's start. */
  known: string[];
  /** The tips of the remotes' main branches, which are seldom rewritten and can be fetched again. */
  trunks: string[];
}

export const packOf = (packs: string, repository: number): string => `${packs}/${repository}.pack`;
export const sparePackOf = (packs: string, repository: number): string => `${packs}/${repository}.spare.pack`;

const not = (commits: string[]) => commits.map((commit) => `^${commit}`);

/** The commits just outside those that `revisions` select. */
const boundaryOf = (git: Git, revisions: string[], ...options: string[]): string[] =>
  linesOf(git(['rev-list', '--stdin', '--boundary', ...options], { input: asLines(revisions) })).flatMap(
    (line) => line.match(/^-(.+)/)?.[1] ?? [],
  );

export function writePack(git: Git, revisions: string[], file: string): void {
  using(fs.openSync(file, 'w'), (output) =>
    git(['pack-objects', '--revs', '--stdout', '-q'], { input: asLines(revisions), output }),
  );
}

function saveSpare(git: Git, wanted: string[], file: string): string[] | undefined {
  for (const count of SPARE_COMMITS) {
    const boundary = boundaryOf(git, wanted, '--topo-order', `--max-count=${count}`);
    const revisions = [...wanted, ...not(boundary)];
    const bytes = Number(git(['rev-list', '--stdin', '--objects', '--disk-usage'], { input: asLines(revisions) }));
    if (bytes === 0) break;
    if (bytes > SPARE_BYTES) continue;
    writePack(git, revisions, file);
    return boundary;
  }
  return undefined;
}

export function savePacks(
  git: Git,
  { packs, repository }: { packs: string; repository: number },
  { commits, known, trunks }: Tips,
): Footing {
  const [revisions, spare] = [[...commits, ...not(known)], sparePackOf(packs, repository)];
  fs.mkdirSync(packs, { recursive: true });
  writePack(git, revisions, packOf(packs, repository));
  const bases = boundaryOf(git, revisions);
  if (bases.length === 0) return { bases };
  try {
    return { bases, spareBases: saveSpare(git, [...bases, ...not(present(git, trunks))], spare) };
  } catch (error) {
    // A partial clone lacks old files, for one. The task's own commits are saved all the same.
    if (!(error instanceof Refusal)) throw error;
    fs.rmSync(spare, { force: true });
    return { bases };
  }
}
