import { SECRET_MIN_CHARS } from '../../shared/limits.ts';
import { withoutPasswords } from '../../shared/scrub/arguments.ts';
import { namesPassword, PLAIN_VALUE } from '../../shared/scrub/password-places.ts';
import { CREDENTIAL_MASK, type Scrubber } from '../../shared/scrub/scrubber.ts';
import type { Spec } from '../../shared/spec.ts';

function shownVariable([name, value]: [string, string]): [string, string] {
  const isPassword = namesPassword(name) && value.length >= SECRET_MIN_CHARS && !PLAIN_VALUE.test(value);
  return [name, isPassword ? CREDENTIAL_MASK : value];
}

/** A spec with masks for the passwords that only their place reveals: in its command, its title and its variables. */
export function withoutSpecPasswords(spec: Spec, scrubber: Scrubber): Spec {
  const { command: words = [], env } = spec;
  const shown = withoutPasswords(words[0] ?? '', words, scrubber);
  let { title } = spec;
  for (const [index, word] of words.entries()) {
    if (word === shown[index]) continue;
    // With the word before it, since a password may be a word that the title has elsewhere too.
    const before = word.startsWith('-') || index === 0 ? '' : `${shown[index - 1]} `;
    title = title.replace(before + word, () => before + shown[index]);
  }
  return {
    ...spec,
    title,
    command: spec.command && shown,
    env: Object.fromEntries(Object.entries(env).map(shownVariable)),
  };
}
