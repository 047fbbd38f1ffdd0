// A task's changes as a page lists them: a bounded part at a time, with each ignored folder as one row.
import type { ChangedFile, FileList } from '../../../shared/events.ts';
import { unkept } from '../keep/keep.ts';
import type { Layout } from '../layout.ts';
import { isFolder, type RawPath, toText } from '../tree.ts';
import { type Item, isIgnoredItem, listed, type Work } from '../work.ts';

const PAGE_FILES = 200;
const MOST_FOLDERS = 100;

/** The outermost ignored folder that is the item, or holds it. */
export function ignoredFolderOf(work: Work, { path, before, after }: Item): RawPath | undefined {
  const names = path.split('/').slice(0, isFolder(after ?? before) ? undefined : -1);
  const depth = names.findIndex((_, index) => work.isIgnored(names.slice(0, index + 1).join('/'), true));
  return depth === -1 ? undefined : names.slice(0, depth + 1).join('/');
}

/** The files that git would not ignore come first. Ignored folders past MOST_FOLDERS are not folded. */
export function listFiles(layout: Layout, work: Work, items: Item[], fold: boolean, skip: number): FileList {
  const left = new Set(unkept(layout, work).items);
  const folders = new Map<RawPath, FileList['folders'][number]>();
  const [plain, ignored]: [ChangedFile[], ChangedFile[]] = [[], []];
  for (const { path, change, item } of listed(items)) {
    const [isIgnored, kept] = [isIgnoredItem(work, item), !left.has(item)];
    const folder = isIgnored && fold && ignoredFolderOf(work, item);
    if (folder && (folders.has(folder) || folders.size < MOST_FOLDERS)) {
      const row = folders.get(folder) ?? { path: toText(folder), count: 0, kept };
      folders.set(folder, { ...row, count: row.count + 1, kept: row.kept && kept });
    } else (isIgnored ? ignored : plain).push({ path, change, ignored: isIgnored, kept });
  }
  const files = plain.concat(ignored);
  return { count: files.length, files: files.slice(skip, skip + PAGE_FILES), folders: [...folders.values()] };
}
