import { existsSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import type { SpecInput } from '../../../shared/spec.ts';

/** Another program's argument may be a file to write or remove, which must not become the test's own. */
const INTERPRETER = /^(sh|bash|dash|zsh|node|tsx|perl|ruby|python[\d.]*)$/;
/** An interpreter's options whose value is the next word, which is then not the script. */
const TAKES_VALUE = /^(-r|--require|--import|--loader|--env-file|-W|-X|-[a-z]*o)$/;

/**
 * A task with no files of its own starts in an empty folder, where `./agent.sh` or `node agent.js` would find nothing.
 * Such a script is looked for from the test's working folder, and shared with the task.
 */
export function withOwnScript(spec: Partial<SpecInput>): Partial<SpecInput> {
  const { command, mounts = [] } = spec;
  if (!Array.isArray(command) || (spec.folder ?? spec.workspace ?? spec.continues)) return spec;
  const [program = ''] = command;
  const isScript = (word: string, at: number) => at > 0 && word[0] !== '-' && !TAKES_VALUE.test(command[at - 1] ?? '');
  const scriptAt = INTERPRETER.test(basename(program)) ? command.findIndex(isScript) : 0;
  // Before the script stand files that the interpreter loads first.
  const isOwn = (word: string, at: number): boolean =>
    (at === 0 ? word.includes('/') : at <= scriptAt) && word !== '' && !isAbsolute(word) && existsSync(word);
  const own = command.filter(isOwn).map((word) => resolve(word));
  if (own.length === 0) return spec;
  const placed = command.map((word, at) => (isOwn(word, at) ? resolve(word) : word));
  return { ...spec, command: placed, mounts: [...mounts, ...own] };
}
