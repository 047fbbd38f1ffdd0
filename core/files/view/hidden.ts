// The paths of a folder that a task does not see.
import * as fs from 'node:fs';
import { posix } from 'node:path';
import type { Ignore } from 'ignore';
import { Refusal } from '../../../shared/errors.ts';
import { ifPresent, isWithin, using } from '../../system/files.ts';
import { openAt } from '../content.ts';
import { below, type RawPath, savedSuffix, toText } from '../tree.ts';
import { matcherOf } from './ignored.ts';

/** What a keep or an undo has saved under another name may be a copy of a hidden file. */
const SAVED_VERSIONS = `*${savedSuffix('*')}`;

/** A spec's `hide`, relative to the folder. `names` are the folder's paths: as given, and real. */
export function hidePatterns(hide: string[], names: string[]): string[] {
  return hide.map((given) => {
    const path = posix.normalize(given);
    const folder = names.find((name) => isWithin(path, name));
    const pattern = folder ? path.slice(folder.length) : given.startsWith('./') ? `/${path}` : path;
    if (/^\/?\.?\/?$|^\/?\.\.(\/|$)/.test(pattern) || (!folder && given.startsWith('/'))) {
      throw new Refusal('bad_request', `"hide" names ${JSON.stringify(given)}, which is no path inside the folder.`);
    }
    return pattern;
  });
}

export class Hidden {
  /** What has been found so far, relative to the folder. */
  readonly found: RawPath[] = [];
  private readonly exact: Set<RawPath>;
  private readonly patterns: string[];
  private readonly matcher: Ignore | undefined;

  constructor(patterns: string[], exact: RawPath[]) {
    this.exact = new Set(exact);
    this.patterns = patterns;
    // Each counts as a glob and as a plain name, since names such as [id].tsx are common.
    const forms = patterns.flatMap((glob) => [
      glob.replace(/^[!#]/, '\\$&'),
      glob.replace(/^[!#]|[\\*?[\] ]/g, '\\$&'),
    ]);
    this.matcher = patterns.length > 0 ? matcherOf([...forms, SAVED_VERSIONS]) : undefined;
  }

  get hasPatterns(): boolean {
    return this.matcher !== undefined;
  }

  add(path: RawPath): void {
    this.exact.add(path);
  }

  has(path: RawPath, isFolder: boolean): boolean {
    return this.exact.has(path) || this.matcher?.ignores(toText(path) + (isFolder ? '/' : '')) === true;
  }

  /** Whether something in this folder of `base` is hidden, or is named to be. Such a folder cannot be shared live. */
  reachesInto(base: string, folder: RawPath): boolean {
    if ([...this.exact].some((path) => isWithin(path, folder))) return true;
    if (this.patterns.some((pattern) => isWithin(pattern.replace(/^\//, ''), toText(folder)))) return true;
    return this.matcher !== undefined && this.holdsMatch(base, folder);
  }

  private holdsMatch(root: string, path: RawPath): boolean {
    const list = (fd: number) => fs.readdirSync(`/proc/self/fd/${fd}`, { encoding: 'latin1', withFileTypes: true });
    return (ifPresent(() => using(openAt({ root, path }), list)) ?? []).some((found) => {
      const child = below(path, found.name);
      return this.has(child, found.isDirectory()) || (found.isDirectory() && this.holdsMatch(root, child));
    });
  }
}
