import type { Command } from 'commander';
import { AGENTS } from './known.ts';

export const OWN_PREFIX = '--box-';

/** How many words an option of this command takes up, with its value. */
function wordsOf(flag: string, command: Command): number {
  return command.options.find(({ long }) => long === flag)?.required ? 2 : 1;
}

/**
 * The words after `boxlog claude` are the agent's, even those that boxlog knows, such as `--version`. This puts them
 * behind a `--`, and the `--box-…` flags, without their prefix, before it. Any other command line stays as it is.
 */
export function withAgentArguments(program: Command, argv: string[]): string[] {
  let at = 2;
  while (argv[at]?.startsWith('-')) at += wordsOf(argv[at] as string, program);
  const command = program.commands.find((one) => one.name() === argv[at] && Object.hasOwn(AGENTS, one.name()));
  if (!command) return argv;
  const [own, theirs, rest] = [argv.slice(0, at + 1), [] as string[], argv.slice(at + 1)];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const flag = `--${word.slice(OWN_PREFIX.length)}`;
    if (word.startsWith(OWN_PREFIX)) own.push(flag, ...rest.splice(0, wordsOf(flag, command) - 1));
    else theirs.push(word, ...(word === '--' ? rest.splice(0) : []));
  }
  return [...own, '--', ...theirs];
}
