// A task's changes in the forms that people ask for. Each is sent in parts, however large it is.
import { Refusal } from '../../../shared/errors.ts';
import { KIB } from '../../../shared/limits.ts';
import { formatCount } from '../../../shared/text.ts';
import { ifPresent } from '../../system/files.ts';
import { needMemory, reportProgress, sendPart } from '../../system/job.ts';
import { statAt } from '../content.ts';
import { isSealed } from '../layer.ts';
import type { Layout } from '../layout.ts';
import { branchesMade } from '../summary.ts';
import { below, inside, isFolder, parentOf, type RawPath, toRaw, toText } from '../tree.ts';
import {
  type Choice,
  choose,
  chosenPaths,
  type Item,
  isIgnoredItem,
  listed,
  type Side,
  type Work,
  withWork,
} from '../work.ts';
import { hunks } from './hunks.ts';
import { ignoredFolderOf, listFiles } from './listing.ts';
import { foldedLine, note, notesOn, notesOnHistory } from './notes.ts';
import { type Blob, memoryToCompare, quoted, textOf, type Write, writePatch } from './patch.ts';

const PART_CHARS = 64 * KIB;
const STAT_NAME_CHARS = 60;
const STAT_BAR_CHARS = 30;

export interface Showing extends Choice {
  /** `list` is a JSON array; `lines` has the same objects, one a line. `files` is a FileList. */
  form: 'list' | 'lines' | 'files' | 'patch' | 'stat';
  /** Gives each ignored folder one line. */
  fold?: boolean;
  /** How many files a FileList passes over. */
  skip?: number;
}

interface Shown {
  work: Work;
  /** Ignored ones last. */
  items: Item[];
  /** The number of changes in each folded folder. */
  folded: Map<RawPath, number>;
  /** Runs `read`, passing over a file that a running task has removed meanwhile. */
  reading(read: () => void): void;
}

const blobOf = (side: Side | undefined) => (side?.at && !isFolder(side) ? (side as Blob) : undefined);

function writeList({ items }: Shown, asArray: boolean, write: Write): void {
  let separator = '';
  if (asArray) write('[');
  for (const { path, change } of listed(items)) {
    write(separator + toRaw(JSON.stringify({ path, change })) + (asArray ? '' : '\n'));
    if (asArray) separator = ',';
  }
  if (asArray) write(']');
}

function writePatches({ work, items, folded, reading }: Shown, write: Write): void {
  const parents = new Set(items.map(({ path }) => parentOf(path)));
  for (const [index, item] of items.entries()) {
    reportProgress('Making the patch', index, items.length);
    for (const text of notesOn(item, !parents.has(item.path))) write(note(text));
    // In a subfolder, git takes a patch's paths from the top of the repository.
    const [path, before, after] = [below(work.prefix, item.path), blobOf(item.before), blobOf(item.after)];
    const changesKind = before && after && before.kind !== after.kind;
    if (changesKind) reading(() => writePatch(path, before, undefined, write));
    reading(() => writePatch(path, changesKind ? undefined : before, after, write));
  }
  for (const [folder, count] of folded) write(note(foldedLine(folder, count)));
}

function writeStat({ items, folded, reading }: Shown, write: Write): void {
  const width = items.reduce((most, { path }) => Math.min(Math.max(most, quoted(path).length), STAT_NAME_CHARS), 0);
  const total = { files: 0, added: 0, removed: 0 };
  const describe = (item: Item) => {
    const [before, after] = [textOf(blobOf(item.before)), textOf(blobOf(item.after))];
    if (before === undefined || after === undefined)
      return `Bin ${item.before?.size ?? 0} -> ${item.after?.size ?? 0} bytes`;
    const lines = before === after ? '' : hunks(before, after);
    const [added = 0, removed = 0] = ['\n+', '\n-'].map((sign) => lines.split(sign).length - 1);
    Object.assign(total, { added: total.added + added, removed: total.removed + removed });
    const scale = Math.min(1, STAT_BAR_CHARS / (added + removed));
    return `${added + removed} ${'+'.repeat(Math.ceil(added * scale))}${'-'.repeat(Math.ceil(removed * scale))}`.trim();
  };
  for (const { item } of listed(items)) {
    reportProgress('Counting lines', total.files++, items.length);
    const notes = notesOn(item, true).map((text) => ` (${text.replace(`: ${quoted(item.path)}`, '')})`);
    reading(() => write(` ${quoted(item.path).padEnd(width)} | ${describe(item)}${notes.join('')}\n`));
  }
  for (const [folder, count] of folded) write(` ${foldedLine(folder, count)}\n`);
  if (total.files === 0) return;
  write(
    ` ${formatCount(total.files, 'file')} changed, ${formatCount(total.added, 'insertion')}(+), ${formatCount(total.removed, 'deletion')}(-)\n`,
  );
}

function arrange(work: Work, chosen: Item[], { form, fold, paths }: Showing): Pick<Shown, 'items' | 'folded'> {
  const folded = new Map<RawPath, number>();
  if (form === 'list' || form === 'lines') return { items: chosen, folded };
  const [plain, ignored]: [Item[], Item[]] = [[], []];
  const counts = new Set([...listed(chosen)].map(({ item }) => item));
  for (const item of chosen) {
    const isIgnored = isIgnoredItem(work, item);
    const folder = isIgnored && fold && !paths?.length && ignoredFolderOf(work, item);
    if (folder) folded.set(folder, (folded.get(folder) ?? 0) + Number(counts.has(item)));
    else (isIgnored ? ignored : plain).push(item);
  }
  return { items: plain.concat(ignored), folded };
}

/** A job that streams. `folder` is the folder's path as the spec gives it. */
export function report(layout: Layout, showing: Showing, folder: string | undefined): void {
  const wasSealed = isSealed(layout);
  let part = '';
  const send = () => {
    sendPart(Buffer.from(part, 'latin1'));
    part = '';
  };
  const write = (text: string) => {
    part += text;
    if (part.length >= PART_CHARS) send();
  };
  const reading = (read: () => void) => {
    if (ifPresent(() => read() ?? true)) return;
    if (wasSealed) throw new Error("the box's copy of a file is missing.");
    if (isSealed(layout)) throw new Error('the task ended meanwhile. Ask again.');
  };
  withWork(layout, (work) => {
    const paths = chosenPaths(work, showing, folder);
    const unknown = paths.find(
      (path) => !work.items.some((item) => inside(path, item.path) !== undefined) && !statAt({ root: work.base, path }),
    );
    if (unknown)
      throw new Refusal('bad_request', `Neither the folder nor the task has ${JSON.stringify(toText(unknown))}.`);
    const chosen = choose(work, paths, showing.ignored);
    if (showing.form === 'files')
      return write(toRaw(JSON.stringify(listFiles(layout, work, chosen, paths.length === 0, showing.skip ?? 0))));
    const shown = { work, reading, ...arrange(work, chosen, showing) };
    if (showing.form === 'list' || showing.form === 'lines') return writeList(shown, showing.form === 'list', write);
    needMemory(shown.items.reduce((most, { before, after }) => Math.max(most, memoryToCompare(before, after)), 0));
    if (paths.length === 0)
      write(notesOnHistory({ branches: branchesMade(layout, work), leftOut: work.leftOut ?? [] }));
    (showing.form === 'patch' ? writePatches : writeStat)(shown, write);
  });
  send();
}
