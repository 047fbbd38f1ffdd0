// Which boxlog.json each user has trusted. The record lies in their home, outside every task's reach.
import * as fs from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { sha256 } from '../../../../shared/hash.ts';
import { ifVisible } from '../../../sandbox/toolchains/kinds.ts';
import { findCaller, ownHome, sudoUid } from '../toolchains/caller.ts';
import type { ProjectFile } from './file.ts';

/**
 * The files in which trust may be recorded. All are read, and only the first is written. Under sudo that is root's, so
 * that root makes no file in a user's home.
 */
function recordsOf({ path }: ProjectFile): string[] {
  const name = join('boxlog/trusted', sha256(`${sudoUid() ?? process.getuid?.()}\0${path}`));
  const stateIn = (home: string | undefined, set?: string): string[] => {
    const state = set?.startsWith('/') ? set : home && join(home, '.local/state');
    return state ? [join(state, name)] : [];
  };
  if (sudoUid() === undefined) return stateIn(ownHome(), process.env.XDG_STATE_HOME);
  const { home, env } = findCaller();
  return [...stateIn(userInfo().homedir), ...stateIn(home, env.XDG_STATE_HOME)];
}

export function trustOf(file: ProjectFile): 'trusted' | 'changed' | 'unknown' {
  const digests = recordsOf(file).flatMap((record) => ifVisible(() => fs.readFileSync(record, 'utf8')) ?? []);
  if (file.bytes && digests.includes(sha256(file.bytes))) return 'trusted';
  return digests.length > 0 ? 'changed' : 'unknown';
}

export function trust(file: ProjectFile): void {
  const [record] = recordsOf(file);
  if (!record) throw new Error('Trust is recorded in your home, and you have none. Set HOME.');
  fs.mkdirSync(dirname(record), { recursive: true, mode: 0o700 });
  fs.writeFileSync(record, sha256(file.bytes ?? ''), { mode: 0o600 });
}

export function revokeTrust(file: ProjectFile): void {
  for (const record of recordsOf(file)) fs.rmSync(record, { force: true });
}
