// Finds a failed worker's cause in its standard error. Most runtimes print something else after it.
import { stripVTControlCharacters } from 'node:util';

/** A longer line is cut before any pattern sees it, so that none can be made to take long. */
const LINE_CHARS = 1000;

/** A crash report: a line that only such a report has, and how to find the cause among all the lines. */
const REPORTS: [sign: RegExp, cause: (lines: string[]) => string | undefined][] = [
  // Node shows the source line and points at it. Thrown values can be followed by any number of properties.
  [/^Node\.js v\d/, (lines) => lines[lines.findLastIndex((line) => /^\^+$/.test(line)) + 1 || -1]],
  [
    /^----- Native stack trace|^<--- JS stacktrace/,
    (lines) => lines.findLast((line) => line.startsWith('FATAL ERROR')),
  ],
  [/^goroutine \d+ \[/, (lines) => lines.findLast((line) => /^(panic|fatal error): /.test(line))],
  [
    /^note: run with `RUST_BACKTRACE|^stack backtrace:/,
    (lines) => lines[lines.findLastIndex((line) => /^thread .* panicked at /.test(line)) + 1 || -1],
  ],
  [
    /^npm (error|ERR!) A complete log/,
    (lines) => lines.find((line) => /^npm (error|ERR!) (?!code |errno |syscall |path |A complete log)/.test(line)),
  ],
];

/** Lines that follow a cause: stack frames of JavaScript, Java, .NET, Ruby and PHP, and pointers to more. */
const AFTER_CAUSE =
  /^(at .*(:\d+|\))( \{)?$|from \S+:\d+|#\d+ |\.\.\. \d+ (more|common frames|levels)|Stack trace:|thrown in |\(Use `node --trace|npm notice|[\]})^~]+$)/;
const WARNING =
  /^(\S+ )?\W{0,3}(warn(ing)?|notice|note|info|debug|hint|deprecated|deprecation)\b|\w*Warning: |^warnings\.warn\(/i;
const NAMES_A_FAILURE = /\b(error|fatal|failed)\b/i;
/** How the box words the ends that it decides on. */
const LIKE_THE_BOX = /cancel|^\W*(the|this)\W+(task|worker|core|box|log)\b|^\W*boxlog\b.*\b(interrupted|stopped)/i;

function causeIn(lines: string[]): string | undefined {
  for (const [sign, cause] of REPORTS) {
    const found = lines.some((line) => sign.test(line)) ? cause(lines) : undefined;
    if (found) return found;
  }
  // An error that was printed with its properties ends in a brace, whose opening one follows the last frame.
  const properties = lines.at(-1) === '}' ? lines.findLastIndex((line) => /^at .* \{$/.test(line)) : -1;
  const last = lines
    .slice(0, properties < 0 ? undefined : properties)
    .findLast((line) => !AFTER_CAUSE.test(line) && !/^Node\.js v\d/.test(line));
  return last && WARNING.test(last) && !NAMES_A_FAILURE.test(last) ? undefined : last;
}

/** A failed task's `error`: the line that gives the cause, or else the exit code. `errors` must be scrubbed. */
export function causeOfFailure(code: number, errors: string): string {
  const lines = stripVTControlCharacters(errors)
    .split(/[\r\n]/)
    .map((line) => line.slice(0, LINE_CHARS).trim());
  const cause = causeIn(lines.filter(Boolean));
  const exit = `The worker exited with code ${code}`;
  if (cause === undefined) return `${exit}.`;
  // Letters of other scripts, and characters that show as nothing, can spell the box's words too.
  const mayPose = LIKE_THE_BOX.test(cause) || (/[^ -~]/.test(cause) && /^\P{L}*[TТΤ]/u.test(cause.normalize('NFKC')));
  return mayPose ? `${exit}, saying: ${cause}` : cause;
}
