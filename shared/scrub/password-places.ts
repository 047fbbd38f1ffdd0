// Where a command line takes a password: after an option or a variable that is named like one, or in a program's login.
import { endOfCommand } from './command-end.ts';
import { endsInSecretWord } from './names.ts';

export interface PasswordPlace {
  /** Where the option or the variable starts. */
  from: number;
  /** Where its value starts. */
  start: number;
  /** The name of a long option or a variable. A program's login has none. */
  name?: string;
  isVariable?: boolean;
}

/** A long option with its name, a short option that may be a login, or a variable with its name. */
const SIGN =
  /-(?<![^\s"'`]-)(?:-([\w.-]{1,64})[ \t=]|(?=p|[fgGiIJkLNOsSv]{0,8}[uU]))|=(?<=(?<=^|[\s"'`(;&|]|--env=| -e)(\w{1,64})=)/y;

/** Each `before` matches from the option to the password. The option must be part of a command of that `program`. */
const LOGINS = [
  {
    program: /\bcurl["']? /g,
    // A container's user and group are written the same way. A name with no password ends where JSON's string ends.
    before:
      /(?:-[fgGiIJkLNOsSv]{0,8}[uU] ?|--(?:proxy-)?user[ =])(?:\\\r?\n[ \t]{0,16})?(?!["']?\d+:\d+(?![^\s"']))(?:(?!["'][,}\]])[^\s:;&|]){0,256}:/y,
  },
  {
    program: /\b(?:mysql|mariadb)(?:-?dump|-?admin)?["']? (?=\s{0,16}(?:\S{0,64}[^\s.,:]\s{1,16}){0,16}-)/g,
    // These are options of find, a compiler and docker, where mysql is only a folder or a name.
    before: /-p(?! |(?:rint[0f]?|rune|ath|erm|thread|[\d.]+(?::\d+){1,2})(?![^\s;&|)'"`\\]))/y,
  },
  { program: /\b(?:docker|podman) (?:--?[\w-]{1,16}(?:[ =]\S{1,200})? ){0,3}login /g, before: /-p[ =]?/y },
  { before: /(?<=\bsshpass (?:(?:-\w{1,8}|-P \S{1,32}) |\\\r?\n[ \t]{0,16}){0,4})-p ?/y },
];

/** An option or a path, which is no password wherever it stands. */
export const PLAIN_VALUE = /^(?:-|(?:\.\.?|~|\/[a-z]+)\/)/;

/** Switches such as `--no-password`, and names that alone mean something else, as in `sort --key`. */
const PLAIN_NAME = /^(?:(?:no|ask)-|(?:key|access)$)/i;

export function namesPassword(name: string): boolean {
  return (endsInSecretWord(name) && !PLAIN_NAME.test(name)) || name === 'MYSQL_PWD';
}

/** Whether a person chooses the value, where a machine makes a token or a key. */
export const takesPassword = ({ name }: PasswordPlace): boolean =>
  name === undefined || /(?:pass(?:wd|word)?|secret|pwd)$/i.test(name);

/** A few words with nothing that a shell would act on. */
export const isPassphrase = (value: string): boolean =>
  value.length <= 128 && /^[^\s;&|`$()<>]+(?: [^\s;&|`$()<>]+){1,7}$/.test(value);

/** Says whether a place lies in a command of a program. Places must come in order, so the text is read only once. */
function commandsIn(text: string, isOneCommand: boolean): (program: RegExp, at: number) => boolean {
  const latest = new Map<RegExp, { start: number; end: number }>();
  return (program, at) => {
    let command = latest.get(program) ?? { start: 0, end: 0 };
    while (command.end <= at) {
      program.lastIndex = command.end;
      const start = program.test(text) ? program.lastIndex : text.length;
      command = { start, end: isOneCommand ? text.length : endOfCommand(text, start) };
    }
    latest.set(program, command);
    return command.start <= at;
  };
}

/** The next dash that may start a word, or the text's length. Blanks and quotes come before all letters and digits. */
function nextDash(text: string, from: number): number {
  let at = text.indexOf('-', from);
  while (at > 0 && text.charAt(at - 1) > "'" && text.charAt(at - 1) !== '`') at = text.indexOf('-', at + 1);
  return at === -1 ? text.length : at;
}

/** The next equals sign that may follow a name, or the text's length. */
function nextEquals(text: string, from: number): number {
  let at = text.indexOf('=', from);
  while (at !== -1 && text.charAt(at - 1) < 'A') at = text.indexOf('=', at + 1);
  return at === -1 ? text.length : at;
}

/** Calls `take` with each place, in order. It returns where the value ends, or undefined if that is no password. */
export function visitPasswordPlaces(
  text: string,
  kind: 'one command' | 'any text',
  take: (place: PasswordPlace) => number | undefined,
): void {
  let isInCommand: ReturnType<typeof commandsIn> | undefined;
  const loginAt = (from: number): PasswordPlace | undefined => {
    for (const { program, before } of LOGINS) {
      before.lastIndex = from;
      if (!before.test(text)) continue;
      isInCommand ??= commandsIn(text, kind === 'one command');
      if (!program || isInCommand(program, from)) return { from, start: before.lastIndex };
    }
    return undefined;
  };
  // Trying the pattern only at these characters is several times quicker than searching with it.
  for (let [at, dash, equals] = [0, -1, -1]; ; ) {
    if (dash < at) dash = nextDash(text, at);
    if (equals < at) equals = nextEquals(text, at);
    const index = Math.min(dash, equals);
    if (index === text.length) return;
    SIGN.lastIndex = index;
    const match = SIGN.exec(text);
    at = index + 1;
    if (!match) continue;
    const { 1: option, 2: variable } = match;
    const name = option ?? variable;
    const start = SIGN.lastIndex;
    let place: PasswordPlace | undefined;
    if (name && namesPassword(name))
      place = { from: index - (variable?.length ?? 0), start, name, isVariable: !option };
    else if (!variable && (!option || option.endsWith('user'))) place = loginAt(index);
    at = (place && take(place)) ?? start;
  }
}
