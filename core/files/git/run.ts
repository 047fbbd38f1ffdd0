// Runs git in a scratch repository whose config the box wrote. Git never reads an owner's or a task's config or hooks.
import * as fs from 'node:fs';
import { Refusal } from '../../../shared/errors.ts';
import { KIB, MIB } from '../../../shared/limits.ts';
import { ifPresent, removeTrees, visit } from '../../system/files.ts';
import { mount } from '../../system/kernel.ts';
import { inPrivateMounts } from '../../system/own-disk.ts';
import { runToEnd } from '../../system/run-to-end.ts';
import { inFolder } from '../content.ts';
import { groupsOf, isRoot, type Owner } from '../owner.ts';
import { toText } from '../tree.ts';
import { configText, type Setting } from './config.ts';

const GIT_WAIT_SECONDS = 600;
const GIT_OUTPUT_BYTES = 256 * MIB;
const GIT_MEMORY_KIB = (2048 * MIB) / KIB;
/** An exit code that neither git nor a shell uses. */
const NOT_FOUND = 99;
const LAUNCH = `
umask 022; ulimit -d ${GIT_MEMORY_KIB}
command -v git >/dev/null || exit ${NOT_FOUND}
cd "$1" || exit; shift
exec timeout --foreground -s KILL ${GIT_WAIT_SECONDS} "$@"`;
/** Just below the uids of tasks. Where a folder is root's, git reads as this user, who can write nothing of root's. */
const READER_UID = 0x6fff_ffff;
const READS_ALL = ['--securebits=+no_setuid_fixup', '--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search'];
/**
 * Git runs as the folder's owner, who may be unable to reach the folders that it needs. So they are mounted below this
 * path, which exists on every machine and holds nothing that git uses.
 */
const MOUNTS = '/sys';
const MS_BIND = 4096;

const ENVIRONMENT = {
  GIT_DIR: '.',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_NO_REPLACE_OBJECTS: '1',
  LC_ALL: 'C',
};
const SETTINGS: Setting[] = [
  ['core.repositoryformatversion', '1'],
  ['core.fsync', 'all'],
  ['core.logallrefupdates', 'false'],
  ['pack.threads', '1'],
];

export class GitMissing extends Refusal {
  constructor() {
    super('conflict', 'Git is not installed on this machine.');
  }
}

export interface GitCall {
  /** Text with a character for each byte, or an open file. */
  input?: string | number;
  /** An open file to take what git prints. */
  output?: number;
  env?: Record<string, string>;
}

/** Returns what git printed, a character for each byte. Throws a Refusal with git's own words if it fails. */
export type Git = (args: string[], call?: GitCall) => string;

/** Gives the path by which git can get to a real folder of the owner's, or to one of the box's own. */
export type Reachable = (folder: string, isBoxes?: boolean) => string;

export interface Scratch {
  /** A folder that only the box can enter. */
  parent: string;
  owner: Owner;
  /** Whether git is to write in the owner's repository. */
  writes?: boolean;
  settings?: Setting[];
  /** Adds to the scratch repository before it is handed to git's user. After that, nothing in it is to be trusted. */
  fill?(folder: string, reachable: Reachable): void;
}

function userFor({ owner, writes }: Scratch): { uid: number; prefix: string[] } | undefined {
  if (!isRoot() || (owner.uid === 0 && writes)) return undefined;
  const uid = owner.uid || READER_UID;
  const groups = owner.uid === 0 ? [uid] : groupsOf(owner);
  const drop = ['setpriv', `--reuid=${uid}`, `--regid=${groups[0]}`, `--groups=${groups}`, '--no-new-privs'];
  return { uid, prefix: owner.uid === 0 ? [...drop, ...READS_ALL] : drop };
}

function run(folder: string, prefix: string[], args: string[], { input = '', output, env }: GitCall): string {
  const { code, stdout, stderr } = runToEnd(['/bin/sh', '-c', LAUNCH, 'sh', folder, ...prefix, 'git', ...args], {
    env: { PATH: process.env.PATH, ...ENVIRONMENT, ...env },
    input: typeof input === 'string' ? Buffer.from(input, 'latin1') : input,
    output,
    mostBytes: GIT_OUTPUT_BYTES,
  });
  if (code === 0 && stdout) return stdout.toString('latin1');
  if (code === NOT_FOUND) throw new GitMissing();
  const said = stdout ? stderr.match(/^(?:fatal|error): (.{1,200})/m)?.[1] : 'it printed too much';
  throw new Refusal('conflict', `git ${args[0]} failed (${said ? toText(said) : `exit code ${code}`}).`);
}

/** Runs `work` in mounts of this thread's own, in which each folder of the owner's can be put within their reach. */
function withinReach<T>({ uid }: Owner, work: (reachable: Reachable) => T): T {
  if (!isRoot() || uid === 0) return work((folder) => folder);
  let count = 0;
  const bind = (folder: string, isBoxes?: boolean) => (fd: number) => {
    if (!isBoxes && fs.fstatSync(fd).uid !== uid) return folder;
    const point = `${MOUNTS}/${count++}`;
    fs.mkdirSync(point);
    mount(`/proc/self/fd/${fd}`, point, null, MS_BIND, null);
    return point;
  };
  return inPrivateMounts(() => {
    mount('tmpfs', MOUNTS, 'tmpfs', 0, 'mode=711');
    return work(
      (folder, isBoxes) => ifPresent(() => inFolder({ root: folder, path: '' }, bind(folder, isBoxes))) ?? folder,
    );
  });
}

export function inScratch<T>(scratch: Scratch, use: (git: Git, folder: string) => T): T {
  const folder = fs.mkdtempSync(`${scratch.parent}/git-scratch-`);
  const user = userFor(scratch);
  try {
    return withinReach(scratch.owner, (reachable) => {
      fs.writeFileSync(`${folder}/config`, configText([...SETTINGS, ...(scratch.settings ?? [])]), 'latin1');
      fs.writeFileSync(`${folder}/HEAD`, 'ref: refs/heads/none\n');
      scratch.fill?.(folder, reachable);
      for (const name of ['refs', 'objects']) {
        if (!fs.lstatSync(`${folder}/${name}`, { throwIfNoEntry: false })) fs.mkdirSync(`${folder}/${name}`);
      }
      if (user) {
        visit(folder, (path) => fs.lchownSync(path, user.uid, -1));
        fs.chownSync(folder, user.uid, -1);
      }
      const cwd = reachable(folder);
      return use((args, call = {}) => run(cwd, user?.prefix ?? [], args, call), folder);
    });
  } finally {
    // Node's own removal is quicker, but could be led astray by a user who can write here.
    if (scratch.owner.uid === 0) fs.rmSync(folder, { recursive: true });
    else removeTrees(folder);
  }
}

export const linesOf = (text: string, end = '\n'): string[] => text.split(end).slice(0, -1);
export const asLines = (lines: Iterable<string>, end = '\n'): string => [...lines].map((line) => line + end).join('');

/** The branch that HEAD names, if any. `trim` would also cut the byte 0xa0, which ends letters such as "à". */
export const currentBranch = (git: Git): string | undefined => linesOf(git(['branch', '--show-current']))[0];

/** The object that each of the repository's refs names. */
export const refTargets = (git: Git): string[] => linesOf(git(['for-each-ref', '--format=%(objectname)']));

/** Those of the names that lead to an object. */
export function present(git: Git, names: string[]): string[] {
  return linesOf(git(['cat-file', '--batch-check=%(objectname)'], { input: asLines(names) })).filter(
    (line) => !line.includes(' '),
  );
}
