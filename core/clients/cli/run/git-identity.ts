import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { codeOf } from '../../../../shared/errors.ts';
import type { Spec } from '../../../../shared/spec.ts';

const WAIT_MS = 5000;

/** Under sudo, the user who typed the command: the settings are theirs, and root runs no git on them. */
function caller() {
  const { SUDO_UID, SUDO_GID, SUDO_USER, PATH } = process.env;
  if (process.getuid?.() !== 0 || !SUDO_UID || !SUDO_USER) return { env: process.env };
  return { uid: Number(SUDO_UID), gid: Number(SUDO_GID ?? SUDO_UID), env: { PATH, SUDO_UID } };
}

const ASK_GIT = `
[ -z "$SUDO_UID" ] || [ -n "$HOME" ] || export HOME="$(getent passwd "$SUDO_UID" | cut -d: -f6)"
git -C "$1" config --null --get-regexp '^user\\.(name|email)$'`;

/** The name and address that git would give the caller's commits in this folder, if it has both. */
export async function gitIdentity(folder: string): Promise<Spec['git']> {
  const options = { ...caller(), cwd: '/', timeout: WAIT_MS };
  const { stdout } = await promisify(execFile)('/bin/sh', ['-c', ASK_GIT, 'sh', folder], options).catch((error) => {
    // An exit code: there is no git, no such folder or no such setting, and the task gets an identity of its own.
    if (typeof codeOf(error) === 'number') return { stdout: '' };
    throw new Error(`git did not say who you are in ${folder}: ${error.message}`);
  });
  const settings = Object.fromEntries(stdout.split('\0').map((entry) => entry.split('\n')));
  const name = process.env.GIT_AUTHOR_NAME || settings['user.name'];
  const email = process.env.GIT_AUTHOR_EMAIL || settings['user.email'];
  return name && email ? { name, email } : undefined;
}
