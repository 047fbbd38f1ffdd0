// Pins folders of git's objects: gives each of their files a second name, or copies it where that cannot be.
import * as fs from 'node:fs';
import { codeOf } from '../../../shared/errors.ts';
import { ifPresent, using } from '../../system/files.ts';
import { needMemory } from '../../system/job.ts';
import { declare } from '../../system/libc.ts';
import { ensureRoom } from '../../system/space.ts';
import { type Location, nameIn, openAt, openReadable } from '../content.ts';
import { cannotLink, copyContent, spaceFor } from '../copy.ts';
import type { Owner } from '../owner.ts';

const FILE = /^([0-9a-f]+|[\w-]+\.(pack|idx|promisor))$/;
/** What a name takes, in memory or in a folder on disk. */
const NAME_BYTES = 300;

const linkAt = declare('int linkat(int from, const char *name, int to, const char *other, int flags)');

/** False if the file has to be copied. */
function linked(from: number, to: number, name: string): boolean {
  try {
    linkAt(from, name, to, name, 0);
  } catch (error) {
    if (cannotLink(error)) return false;
    // Git has just packed it, or another store has it too.
    if (!['ENOENT', 'EEXIST'].includes(codeOf(error) ?? '')) throw error;
  }
  return true;
}

function pinOpen(from: number, to: number, earlier: string | undefined, owner: Owner): string[] {
  const names = fs.readdirSync(`/proc/self/fd/${from}`).filter((name) => FILE.test(name));
  needMemory(names.length * NAME_BYTES);
  ensureRoom(to, names.length * NAME_BYTES);
  return names.filter((name) => {
    if (linked(from, to, name)) return false;
    const at = nameIn(to, name);
    if (fs.existsSync(at)) return false;
    if (earlier && fs.lstatSync(`${earlier}/${name}`, { throwIfNoEntry: false })?.isFile()) {
      fs.linkSync(`${earlier}/${name}`, at);
      return true;
    }
    const opened = openReadable(nameIn(from, name), owner);
    if (!opened) return false;
    return using(opened.fd, (source) => {
      if (!opened.stats.isFile()) return false;
      ensureRoom(to, spaceFor(opened.stats), 1);
      using(fs.openSync(at, 'wx'), (copy) => {
        copyContent(source, copy);
        fs.fchmodSync(copy, 0o444);
      });
      return true;
    });
  });
}

/** Returns the paths of the copies, which have to be flushed. `earlier` is the last pin, whose copies serve. */
export function pinFolders(folders: Location[], reader: Owner, pin: string, earlier: string | undefined): string[] {
  return folders.flatMap(({ root, path }) => {
    const from = ifPresent(() => openAt({ root, path, reader }));
    if (from === undefined) return [];
    return using(from, () => {
      fs.mkdirSync(`${pin}/${path}`, { recursive: true });
      return using(fs.openSync(`${pin}/${path}`, 'r'), (to) => {
        fs.fchmodSync(to, 0o755);
        return pinOpen(from, to, earlier && `${earlier}/${path}`, reader).map((name) => `${path}/${name}`);
      });
    });
  });
}
