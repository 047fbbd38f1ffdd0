// Where a command line takes a password: after an option or a variable that is named like one, or in a program's login.
import { isSecretName } from './names.ts';

export interface PasswordPlace {
  /** Where the option or the variable starts. */
  from: number;
  /** Where its value starts. */
  start: number;
  /** The name of a long option or a variable. A program's login has none. */
  name?: string;
  isVariable?: boolean;
}

/** How far before its login a program may be named. Quoted text can stand between, so no line's end stops it. */
const PROGRAM_REACH_CHARS = 2048;

/** A long option with its name, a short option that may be a login, or a variable with its name. */
const SIGN = /-(?<![^\s"']-)(?:-([\w.-]{1,64})[ =]|(?=p|[sSfLkiv]{0,8}[uU]))|=(?<=(?<![^\s"'`(;])(\w{1,64})=)/g;

/** Each `before` matches from the option to the password. `program` must be named shortly before it. */
const LOGINS = [
  {
    program: /\bcurl["']? /g,
    // A container's user and group are written the same way.
    before: /(?:-[sSfLkiv]{0,8}[uU] ?|--(?:proxy-)?user[ =])(?!["']?(?:\d+:\d+|root:root)\b)[^\s:]{0,256}:/y,
  },
  {
    program: /\b(?:mysql|mariadb)(?:-?dump|-?admin)?["']? /g,
    // These are options of find, a compiler and docker, where mysql is only a folder or an image.
    before: /-p(?! |(?:rint[0f]?|rune|ath|erm|thread|edantic|ipe|\d+:\d+)(?![^\s;&|)'"`\\]))/y,
  },
  { before: /(?<=\bsshpass (?:-\w{1,8} ){0,4})-p ?/y },
  { before: /-p(?<=\b(?:docker|podman) login (?:(?:[^\s;&|\\]{1,100}|\\\n) {1,8}){0,6}-p)[ =]?/y },
];

/** An option or a path, which is no password wherever it stands. */
export const PLAIN_VALUE = /^(?:-|(?:\.\.?|~|\/[a-z]+)\/)/;

/** Switches such as `--no-password`, and names that alone mean something else, as in `sort --key`. */
const PLAIN_NAME = /^(?:(?:no|ask)-|(?:key|access)$)/i;

/** Only a name's last word says what its value is: `--token-file` takes no token. */
export function namesPassword(name: string): boolean {
  const lastWord = name.slice(Math.max(name.lastIndexOf('_'), name.lastIndexOf('-'), name.lastIndexOf('.')) + 1);
  return (isSecretName(lastWord) && !PLAIN_NAME.test(name)) || name === 'MYSQL_PWD';
}

/** Says whether a program is named shortly before a place. Places must come in order, so the text is read only once. */
function mentionsIn(text: string): (program: RegExp, at: number) => boolean {
  const seen = new Map<RegExp, { last: number; next: number }>();
  return (program, at) => {
    const mention = seen.get(program) ?? { last: Number.NEGATIVE_INFINITY, next: -1 };
    seen.set(program, mention);
    while (mention.next < at) {
      if (mention.next >= 0) mention.last = mention.next;
      program.lastIndex = mention.next + 1;
      mention.next = program.exec(text)?.index ?? text.length;
    }
    return at - mention.last <= PROGRAM_REACH_CHARS;
  };
}

/** Calls `take` with each place, in order. It returns where the value ends, or undefined if that is no password. */
export function visitPasswordPlaces(text: string, take: (place: PasswordPlace) => number | undefined): void {
  let isNamedBefore: ReturnType<typeof mentionsIn> | undefined;
  const loginAt = (from: number): PasswordPlace | undefined => {
    for (const { program, before } of LOGINS) {
      before.lastIndex = from;
      if (!before.test(text)) continue;
      isNamedBefore ??= mentionsIn(text);
      if (!program || isNamedBefore(program, from)) return { from, start: before.lastIndex };
    }
    return undefined;
  };
  for (let at = 0; ; ) {
    SIGN.lastIndex = at;
    const match = SIGN.exec(text);
    if (!match) return;
    const { 1: option, 2: variable, index } = match;
    const name = option ?? variable;
    const start = SIGN.lastIndex;
    let place: PasswordPlace | undefined;
    if (name && namesPassword(name))
      place = { from: index - (variable?.length ?? 0), start, name, isVariable: !option };
    else if (!variable) place = loginAt(index);
    at = (place && take(place)) ?? start;
  }
}
