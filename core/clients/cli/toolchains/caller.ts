// Finds the PATH and home of the user who typed the command, whose programs the task gets. sudo resets those variables,
// so they are looked for elsewhere.

import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { SYSTEM_PATH } from '../../../sandbox/inside.ts';
import { ifVisible } from '../../../sandbox/toolchains/kinds.ts';
import { isWithin } from '../../../system/files.ts';
import { SYSTEM_FOLDERS } from '../../../system/paths.ts';

const MOST_ANCESTORS = 32;
const SHELL_WAIT_MS = 5000;

export type Variables = Record<string, string | undefined>;

export interface Caller {
  env: Variables;
  home: string;
  /** The entries of their PATH, in order. */
  path: string[];
}

export const isSystems = (path: string): boolean => SYSTEM_FOLDERS.some((folder) => isWithin(path, folder));

function parseVariables(text: string): Variables {
  return Object.fromEntries(text.split('\0').map((pair) => /^([^=]*)=?(.*)$/s.exec(pair)?.slice(1) ?? []));
}

function factsOf(pid: number): { parent: number; uid: number; env: Variables } | undefined {
  const [status, environ] = ['status', 'environ'].map((name) =>
    ifVisible(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')),
  );
  if (status === undefined || environ === undefined) return undefined;
  const field = (name: string) => Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(status)?.[1]);
  return { parent: field('PPid'), uid: field('Uid'), env: parseVariables(environ) };
}

/** The kernel keeps the variables that each process started with, and sudo started with the user's. */
function variablesOfSudo(uid: number): Variables | undefined {
  let facts = factsOf(process.ppid);
  for (let step = 0; facts && step < MOST_ANCESTORS; step++) {
    const { env, parent } = facts;
    const isBelowSudo = env.SUDO_UID === process.env.SUDO_UID && env.SUDO_COMMAND === process.env.SUDO_COMMAND;
    const above = factsOf(parent);
    if (!isBelowSudo)
      return env.USER === process.env.SUDO_USER || [facts.uid, above?.uid].includes(uid) ? env : undefined;
    facts = above;
  }
  return undefined;
}

/**
 * Asks the user's login shell for their variables, for when no sudo is among this process's ancestors. The shell runs
 * as that user, since it reads their start files.
 */
function variablesOfLogin(uid: number): Variables | undefined {
  const account = spawnSync('getent', ['passwd', String(uid)], { encoding: 'utf8' }).stdout?.trim();
  const [USER, , , gid, , HOME, SHELL] = account?.split(':') ?? [];
  if (!SHELL || uid === 0) return undefined;
  // A session of its own keeps an interactive shell away from the terminal.
  const { stdout } = spawnSync('setsid', [SHELL, '-ilc', 'printf "\\0"; env -0'], {
    uid,
    gid: Number(gid),
    cwd: '/',
    env: { HOME, USER, LOGNAME: USER, SHELL, PATH: SYSTEM_PATH },
    stdio: ['ignore', 'pipe', 'ignore'],
    encoding: 'utf8',
    timeout: SHELL_WAIT_MS,
    killSignal: 'SIGKILL',
  });
  return { HOME, ...parseVariables(stdout ?? '') };
}

/** The user on whose behalf sudo made this process root's. */
export function sudoUid(): number | undefined {
  const { SUDO_UID = '' } = process.env;
  return process.getuid?.() === 0 && /^\d+$/.test(SUDO_UID) ? Number(SUDO_UID) : undefined;
}

function variablesOfCaller(): Variables {
  const [own, uid] = [process.env, sudoUid()];
  if (uid === undefined) return own;
  const users = variablesOfSudo(uid) ?? variablesOfLogin(uid) ?? {};
  // A PATH that sudo kept, or that was set after it, is the one that was meant.
  const wasReset = (own.PATH ?? '').split(':').every(isSystems);
  return { ...users, ...own, HOME: users.HOME ?? own.HOME, PATH: (wasReset && users.PATH) || own.PATH };
}

/** The home of this process's user. A uid with no account and no HOME, as in a container, has none. */
export function ownHome(): string | undefined {
  try {
    return homedir();
  } catch {
    return undefined;
  }
}

let caller: Caller | undefined;

/** The user who typed the command, with the variables that they had. */
export function findCaller(): Caller {
  if (caller) return caller;
  const env = variablesOfCaller();
  const home = env.HOME && isAbsolute(env.HOME) ? env.HOME : '/';
  const entries = (env.PATH ?? SYSTEM_PATH).split(':');
  const path = entries.map((entry) => (/^~(\/|$)/.test(entry) ? join(home, entry.slice(1)) : entry));
  caller = { env, home, path: [...new Set(path)] };
  return caller;
}
