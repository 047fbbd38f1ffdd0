// Where a command ends in a shell's text. The reading starts at a program's name, which may itself stand inside quotes,
// so a quote can as well close that text as open an argument.

/** A single quote as it is written inside single quotes. */
export const REQUOTED = `'"'"'`;

/** Short options, which their value may follow at once. */
const OPTION = '\\s-\\w{1,8}';
/** A command with quotes of its own inside double quotes, as in `"$(cat "$file")"`. `quoted` is what those may hold. */
const innerCommand = (quoted: string): string => String.raw`\$\([^()"\\]{0,128}(?:"${quoted}"[^()"\\]{0,128}){1,4}\)`;
const PLAIN_QUOTED = String.raw`[^()"\\]{0,128}`;
/** The quotes may hold one more command, as in `"$(jq -n "$(cat file)")"`. */
const INNER_COMMAND = innerCommand(
  String.raw`${PLAIN_QUOTED}(?:(?:${innerCommand(PLAIN_QUOTED)}|\$\(${PLAIN_QUOTED}\))${PLAIN_QUOTED})?`,
);

/** These quotes open no argument. */
const STRAY_QUOTES = [
  // The end of a text that names the program, as in `echo "curl failed"; exit`.
  new RegExp(`(?<![\\s=]|${OPTION})(?:${REQUOTED}|["']) {0,4}(?:[\\r\\n;|)>]|&[&\\s>]|\\\\n)`),
  // The end of a string in JSON.
  /(?<![\s=])"(?:, ?"|[}\]](?!"))/,
  // An apostrophe.
  new RegExp(`(?<=[a-z])(?<!${OPTION})(?:${REQUOTED}|')(?:[dmst]|ll|re|ve)(?![\\w'])`),
];

/** Single quotes are closed and opened again around a variable, as in `'{"id": '"$id"'}'`. */
const singleQuoted = (quote: string): RegExp =>
  new RegExp(`${quote}(?:[^']{0,65536}${quote}"\\$[^"]{1,100}"${quote}){0,32}[^']{0,65536}${quote}`);

/** After a dollar sign, a backslash escapes a single quote. */
const escapingQuoted = (quote: string): RegExp =>
  new RegExp(String.raw`(?<=[\s=])\$${quote}(?:[^'\\]|\\(?:${quote}|[^'])){0,16384}${quote}`);

const QUOTED_PARTS = [
  singleQuoted(REQUOTED),
  singleQuoted("'"),
  new RegExp(`"(?:${REQUOTED}|${INNER_COMMAND}|[^"\\\\]|\\\\[\\s\\S]){0,16384}"`),
];

/** Brackets around a command, which may hold quotes and one more pair. */
const BRACKETED = String.raw`\((?:[^()"'\\]|\\[\s\S]|"(?:[^"\\]|\\[\s\S]){0,256}"|'[^']{0,256}'|\([^()]{0,256}\)){0,256}\)`;

/** A line break is none of these, even one that JSON wrote as `\n`. */
const PLAIN_PARTS = [
  /[^\n;&|'"`\\$<>]{1,4096}/,
  new RegExp(`[<>](?:${BRACKETED})?`),
  escapingQuoted(REQUOTED),
  escapingQuoted("'"),
  new RegExp(String.raw`\$(?:${BRACKETED}|\([^()]{0,256}\))?`),
  /(?<=[\s=:/])`[^\n`]{0,256}`/,
  /\\(?:\r\n|[^n])/,
  // A redirection.
  /(?<=[<>])&|&>/,
];

const anyOf = (patterns: RegExp[]): string => patterns.map(({ source }) => source).join('|');
const REST_OF_COMMAND = new RegExp(
  `(?:${anyOf(PLAIN_PARTS)}|(?!${anyOf(STRAY_QUOTES)})(?:${anyOf(QUOTED_PARTS)})){0,256}`,
  'y',
);

export function endOfCommand(text: string, from: number): number {
  REST_OF_COMMAND.lastIndex = from;
  REST_OF_COMMAND.test(text);
  return REST_OF_COMMAND.lastIndex;
}
