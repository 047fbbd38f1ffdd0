import { lstatSync, rmSync } from 'node:fs';

/** Removes the socket that an earlier process left at this path, if any. Throws if something else stands there. */
export function removeSocket(path: string): void {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found && !found.isSocket())
    throw new Error(`${path} is not a socket, and the box needs that name. Move it away.`);
  rmSync(path, { force: true });
}
