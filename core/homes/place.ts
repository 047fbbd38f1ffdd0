// Where a person's lasting homes are stored. No task ever sees these folders: it works on a copy.
import { join } from 'node:path';
import { sha256 } from '../../shared/hash.ts';
import type { Launcher, Who } from '../../shared/people.ts';
import type { Home } from '../system/paths.ts';

/** Who asked for a task, in the words of its `task.created`. */
export interface Asker {
  who?: Who;
  launcher?: Pick<Launcher, 'tokenId'>;
  app?: string;
}

/** Launchers, admins and apps are kept apart, so that no name that one is given can lead to the homes of another. */
function identityOf({ who, launcher, app }: Asker): unknown[] {
  // A new launcher may have the name and uid of a removed one, whose tasks may still be running.
  if (launcher) return ['launcher', launcher.tokenId];
  // A person who signs with another name is still that person. Only for root does the name, from sudo, tell who it is.
  return app === undefined ? ['admin', who?.via ?? who?.asked] : ['app', app];
}

/** How the log would name this caller on a task of theirs. */
export function askerOf(caller: { tokenId: string; who(part: 'asked'): Who; has(role: 'admin'): boolean }): Asker {
  return caller.has('admin') ? { who: caller.who('asked') } : { launcher: caller };
}

export const ownerOf = (asker: Asker): string => sha256(JSON.stringify(identityOf(asker)));

/** The folder that holds each of their homes under its name. */
export function homesOf({ root }: Home, asker: Asker): string {
  return join(root, 'homes', ownerOf(asker));
}
