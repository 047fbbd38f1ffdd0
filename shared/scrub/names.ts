// Which named values are secrets. Finding them in a text is the scrubber's job.
import { SECRET_MIN_CHARS } from '../limits.ts';
import { PERCENT, undo } from './escapes.ts';
import { hasChars } from './forms.ts';

const ENDINGS = 'KEY|TOKEN|SECRET|PASSWORD|ACCESS';
const WORDS = 'KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PAT|CREDENTIALS|WEBHOOK|DSN';
const SECRET_ENDING = new RegExp(`(${ENDINGS})$`, 'i');
const SECRET_WORD = new RegExp(`(^|[_.-])(${WORDS})([_.-]|$)`, 'i');
const SECRET_LAST_WORD = new RegExp(`(?:${ENDINGS}|(?:^|[_.-])(?:${WORDS}))$`, 'i');

/** For an option, whose last word alone says what its value is: `--token-file` takes no token. */
export function endsInSecretWord(name: string): boolean {
  return SECRET_LAST_WORD.test(name);
}

/** The narrower rule, by which a spec's `env` is refused: `TOKEN_LIMIT=5` must get through. */
export function endsLikeSecret(name: string): boolean {
  return SECRET_ENDING.test(name);
}

export function isSecretName(name: string): boolean {
  return endsLikeSecret(name) || SECRET_WORD.test(name);
}

/** Not `new URL`, which refuses `jdbc:` addresses, lists of hosts, and passwords that nobody percent-encoded. */
const LOGIN = /(?<=([a-z\d+.-]{1,40})):\/\/([^\s:/?#[]{0,256}):((?:(?!:\/\/)\S){1,4096})@/gi;
/** What follows the colon is a port, and the `@` stands in the path or query. */
const PORT_AND_PATH = /^\d{1,5}[/?#]/;

export interface UrlPassword {
  /** As it stands in the URL, and as a program that reads the URL gets it. */
  spellings: string[];
  /** It is short, or the same as the user or the scheme, so outside a URL it would match ordinary text. */
  isCommon: boolean;
}

export function urlPasswordsIn(value: string): UrlPassword[] {
  if (!value.includes('://')) return [];
  return [...value.matchAll(LOGIN)].flatMap(([, scheme = '', user = '', upToLastAt = '']) => {
    if (PORT_AND_PATH.test(upToLastAt)) return [];
    // A later `@` may belong to the password or to the path, so both readings are taken.
    const hostAt = upToLastAt.indexOf('@');
    const pathAt = hostAt === -1 ? -1 : upToLastAt.slice(hostAt).search(/[/?#]/);
    const beforePath = pathAt === -1 ? [] : [upToLastAt.slice(0, upToLastAt.lastIndexOf('@', hostAt + pathAt))];
    return [upToLastAt, ...beforePath].map((written) => {
      const decoded = undo(PERCENT, written);
      const ordinary = [user, undo(PERCENT, user), scheme, ...scheme.split('+')];
      const isCommon = !hasChars(decoded, SECRET_MIN_CHARS) || ordinary.includes(decoded);
      return { spellings: [...new Set([written, decoded])], isCommon };
    });
  });
}

export const isEnvFileName = (name: string): boolean => name.startsWith('.env') || name.endsWith('.env');

/** What a view that was just taken knows of its base's folders, by their paths there. It reads none that git ignores. */
export interface EnvFolders {
  /** Each holds a `.env` file. */
  with: string[];
  /** There is none in or below these. */
  without: string[];
}
