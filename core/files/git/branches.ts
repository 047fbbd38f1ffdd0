// Puts a task's commits into the owner's repository, and takes them out. Nothing else in that repository is written.
import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import { KIB } from '../../../shared/limits.ts';
import { using } from '../../system/files.ts';
import { listAt, textAt } from '../content.ts';
import type { Owner } from '../owner.ts';
import { toText } from '../tree.ts';
import { addLargeFiles, type LargeFile } from './large-files.ts';
import { inOwners, type Parts, type Repository } from './repository.ts';
import { asLines, type Git, linesOf, present } from './run.ts';

/** Branches that one keep adds to one repository. */
export interface Added {
  repository: Parts & Pick<Repository, 'settings'>;
  /** Files with the commits, to be read in this order. */
  packs: string[];
  largeFiles: LargeFile[];
  /** Their full names, with a character for each byte. */
  branches: { name: string; commit: string }[];
}

export interface Session {
  /** A folder for scratch files. */
  parent: string;
  owner: Owner;
}

/** A pack with no object in it. */
const EMPTY_PACK_BYTES = 44;
/** What `index-pack --strict` says of an object that the pack names and nobody has. */
const LACKS_OBJECT = 'did not receive expected object';

function tipsOf(git: Git): Map<string, string> {
  const lines = linesOf(git(['for-each-ref', '--format=%(refname:strip=2) %(objectname)', 'refs/heads']));
  return new Map(lines.map((line) => line.split(' ') as [string, string]));
}

/** The branches that are checked out in any of the repository's worktrees. */
function checkedOut({ commonDir: root }: Parts): Set<string | undefined> {
  const heads = ['HEAD'];
  listAt({ root, path: 'worktrees' }, (name) => heads.push(`worktrees/${name}/HEAD`));
  return new Set(heads.map((path) => textAt({ root, path }, 4 * KIB)?.match(/^ref: refs\/heads\/(.+)/)?.[1]));
}

/** Leaves out the branches that are there already. Refuses if a name is taken by other commits. */
export function withoutPresent(session: Session, added: Added): Added {
  const tips = inOwners({ ...session, repository: added.repository }, tipsOf);
  const taken = added.branches.find(({ name, commit }) => (tips.get(name) ?? commit) !== commit);
  if (taken)
    throw new Refusal('conflict', `The repository has a branch ${JSON.stringify(toText(taken.name))} already.`);
  return { ...added, branches: added.branches.filter(({ name }) => !tips.has(name)) };
}

/** The branches that the owner has built on or is working on, which an undo must not take away. */
export function inUse(session: Session, { repository, branches }: Added): string[] {
  const [tips, heads] = [inOwners({ ...session, repository }, tipsOf), checkedOut(repository)];
  const isUsed = ({ name, commit }: Added['branches'][number]) =>
    tips.has(name) && (tips.get(name) !== commit || heads.has(name));
  return branches.filter(isUsed).map(({ name }) => name);
}

/** Adds a pack's objects to the repository. A task wrote them, so git checks every one. */
export function readPack(git: Git, pack: string, saveAs: string[] = []): void {
  if (fs.statSync(pack).size > EMPTY_PACK_BYTES)
    using(fs.openSync(pack, 'r'), (input) => git(['index-pack', '--stdin', '--strict', ...saveAs], { input }));
}

/**
 * Whether the repository has the commits `needed`, and every object that the pack refers to but does not hold. The pack
 * is read into the scratch folder, so the repository is not written.
 */
export function completes(session: Session, repository: Added['repository'], pack: string, needed: string[]): boolean {
  try {
    return inOwners({ ...session, repository }, (git) => {
      readPack(git, pack, ['trial.pack']);
      return present(git, needed).length === needed.length;
    });
  } catch (error) {
    if (error instanceof Refusal && error.message.includes(LACKS_OBJECT)) return false;
    throw error;
  }
}

/** Makes those of the branches that are missing, all or none. */
export function addBranches(session: Session, { repository, packs, largeFiles, branches }: Added): void {
  addLargeFiles(repository.commonDir, session.owner, largeFiles);
  inOwners({ ...session, repository, writes: true }, (git) => {
    const tips = tipsOf(git);
    for (const pack of packs) readPack(git, pack);
    const missing = branches.filter(({ name }) => !tips.has(name));
    git(['update-ref', '-z', '--stdin'], {
      input: asLines(
        missing.map(({ name, commit }) => `create refs/heads/${name}\0${commit}`),
        '\0',
      ),
    });
  });
}

/** Removes those of the branches that are as they were made, all or none. */
export function removeBranches(session: Session, { repository, branches }: Added): void {
  inOwners({ ...session, repository, writes: true }, (git) => {
    const tips = tipsOf(git);
    const ours = branches.filter(({ name, commit }) => tips.get(name) === commit);
    git(['update-ref', '-z', '--stdin'], {
      input: asLines(
        ours.map(({ name, commit }) => `delete refs/heads/${name}\0${commit}`),
        '\0',
      ),
    });
  });
}
