// What a keep would do that git's patches cannot say. Git passes over such lines between the parts of a patch.

import { describeBranch } from '../../../shared/events/files.ts';
import type { Summary } from '../../../shared/events.ts';
import { formatCount } from '../../../shared/text.ts';
import { isFolder, PERMISSIONS, sameMode, toRaw } from '../tree.ts';
import type { Item, Side } from '../work.ts';
import { quoted } from './patch.ts';

const octal = ({ mode }: Side) => (mode & PERMISSIONS).toString(8).padStart(3, '0');
const isUsual = (side: Side) =>
  side.kind === 'link' || octal(side) === '755' || (side.kind === 'file' && octal(side) === '644');

/** One line, whatever the task put in the text. */
export const note = (text: string): string => `# ${text.replace(/[^ -\xff]/g, ' ')}\n`;

export function notesOn({ path, before, after }: Item, isEmpty: boolean): string[] {
  const name = quoted(path);
  const notes: string[] = [];
  if (before && !isFolder(before) && (before.stale || !before.at)) {
    notes.push(`${name} is shared live and was changed outside the task too, so what the task saw is not known`);
  }
  if (isFolder(before) && !isFolder(after) && isEmpty) notes.push(`deleted folder: ${name}`);
  if (after && before?.kind === after.kind) {
    const isInPatch = after.kind !== 'folder' && isUsual(before) && isUsual(after);
    if (!sameMode(before, after) && !isInPatch) notes.push(`mode ${octal(before)} -> ${octal(after)}: ${name}`);
  } else if (after && (!isUsual(after) || (isFolder(after) && isEmpty))) {
    notes.push(`new ${after.kind}, mode ${octal(after)}: ${name}`);
  }
  if (after?.twin) notes.push(`hard link to ${quoted(after.twin)}: ${name}`);
  return notes;
}

export function notesOnHistory({ branches, leftOut }: Pick<Summary, 'branches' | 'leftOut'>): string {
  return [...branches.map(describeBranch), ...leftOut].map((text) => note(toRaw(text))).join('');
}

export const foldedLine = (folder: string, count: number): string =>
  `${quoted(`${folder}/`)} is ignored by git: ${formatCount(count, 'change')} not shown`;
