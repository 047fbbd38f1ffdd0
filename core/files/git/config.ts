// Git's config files: what of an owner's a task is shown, and what of it the box's own git needs.
import type { Spec } from '../../../shared/spec.ts';
import { toRaw } from '../tree.ts';

/** A key as `git config --list` prints it, and its value. Both have a character for each byte. */
export type Setting = [key: string, value: string];

/** Only what is known to hold no credential and no path of the owner's is shown. */
const SHOWN = new RegExp(
  `^(${[
    'core\\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|safecrlf)',
    'core\\.(hookspath|sparsecheckout|sparsecheckoutcone|whitespace|quotepath|commentchar|abbrev)',
    'extensions\\.(objectformat|partialclone)',
    'user\\.(name|email)',
    'remote\\..+\\.(url|pushurl|fetch|push|tagopt|promisor|partialclonefilter)',
    'submodule\\.(.+\\.)?(url|active|branch|ignore|recurse)',
    'branch\\..+\\.(remote|pushremote|merge|rebase)',
    '(filter|diff|merge)\\..+',
    '(pull|push|rebase|status|index|init|i18n|rerere|apply|blame)\\.[^.]+',
  ].join('|')})$`,
);
const FOR_THE_BOX = /^(extensions\.(objectformat|refstorage)|core\.(sharedrepository|autocrlf|eol|filemode))$/;

/**
 * Over ssh the user is an account's name. Anywhere else it may be a token, as may a query. A URL is taken to run over
 * all bytes above the space, since `\S` would stop at 0xa0, which is a part of letters such as "à".
 */
function withoutCredentials(text: string): string {
  return text
    .replace(/\b([a-z][\w+.-]*):\/\/([!-\xff]*)@/gi, (_, scheme: string, user: string) =>
      /ssh/i.test(scheme) ? `${scheme}://${user.replace(/:.*/, '')}@` : `${scheme}://`,
    )
    .replace(/(:\/\/[!-\xff]*?)\?[!-\xff]*/g, '$1');
}

/** From the output of `git config --list -z`. A key without a value is true. */
export function parseSettings(listed: string): Setting[] {
  return listed
    .split('\0')
    .slice(0, -1)
    .map((line) => {
      const [key = '', ...value] = line.split('\n');
      return [key, value.length > 0 ? value.join('\n') : 'true'];
    });
}

export function shownToTask(settings: Setting[]): Setting[] {
  return settings.filter(([key]) => SHOWN.test(key)).map((pair) => pair.map(withoutCredentials) as Setting);
}

export const neededByBox = (settings: Setting[]): Setting[] => settings.filter(([key]) => FOR_THE_BOX.test(key));

const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

export function configText(settings: Setting[]): string {
  let [text, heading] = ['', ''];
  for (const [key, value] of settings) {
    const [first, last] = [key.indexOf('.'), key.lastIndexOf('.')];
    const own = `[${key.slice(0, first)}${first < last ? ` ${quoted(key.slice(first + 1, last))}` : ''}]\n`;
    text += `${own === heading ? '' : own}\t${key.slice(last + 1)} = ${quoted(value)}\n`;
    heading = own;
  }
  return text;
}

export const hasGitConfig = ({ folder, git }: Spec): boolean => folder !== undefined || git !== undefined;

/** Stands in for the machine's config in a task, so the repository's and the task's own settings come before it. */
export function systemConfig({ git }: Pick<Spec, 'git'>): string {
  const settings: Setting[] = [
    ['include.path', '/etc/gitconfig'],
    // The top of a repository that the task may not write is not the task's.
    ['safe.directory', '*'],
    // Packing would copy the owner's objects into the task's changes.
    ['gc.auto', '0'],
    ['maintenance.auto', 'false'],
  ];
  if (git?.name) settings.push(['user.name', toRaw(git.name)]);
  if (git?.email) settings.push(['user.email', toRaw(git.email)]);
  return configText(settings);
}
