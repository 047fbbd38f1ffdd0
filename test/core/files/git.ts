import { execFileSync } from 'node:child_process';
import { put } from '../sandbox/rig.ts';

export const AUTHOR = { name: 'Some One', email: 'one@example.test' };
const SETTINGS = [
  'user.name=Owner',
  'user.email=owner@example.test',
  'init.defaultBranch=main',
  'safe.directory=*',
  'protocol.file.allow=always',
];

/** Runs a shell script as a folder's owner would, with none of this machine's git settings. */
export function sh(cwd, script) {
  const pairs = SETTINGS.flatMap((setting, at) =>
    setting.split('=').map((part, side) => [`GIT_CONFIG_${side ? 'VALUE' : 'KEY'}_${at}`, part]),
  );
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_COUNT: String(SETTINGS.length),
    ...Object.fromEntries(pairs),
  };
  return String(
    execFileSync('sh', ['-ec', `umask 022; ${script}`], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] }),
  ).trim();
}

/** Makes a repository whose one commit holds these files, but for those that it ignores. */
export function repository(folder, files) {
  sh(put(folder, files), 'git init -q; git add -A; git commit -qm first');
  return folder;
}

export const refsOf = (folder) => sh(folder, "git for-each-ref --format='%(refname) %(objectname)'").split('\n');
