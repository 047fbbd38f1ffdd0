// Finds what may stand at the end of a half-typed command, by walking the tree of commands.
import type { Argument, Command, Option } from 'commander';

export interface Position {
  command: Command;
  /** The flag whose value is being typed. */
  option?: Option;
  argument?: Argument;
  /** The values of the flags so far, by their names as options. */
  given: Record<string, string>;
}

export function flagsOf(command: Command | null): Option[] {
  return command ? [...command.createHelp().visibleOptions(command), ...flagsOf(command.parent)] : [];
}

/** Undefined after `--`, where the words are another program's. */
export function positionAfter(program: Command, words: string[]): Position | undefined {
  const at: Position = { command: program, given: {} };
  let count = 0;
  // bash hands over `--flag=value` as three words.
  for (const word of words.filter((word) => word !== '=')) {
    if (at.option) {
      at.given[at.option.attributeName()] = word;
      at.option = undefined;
    } else if (word === '--') {
      return undefined;
    } else if (word.startsWith('-')) {
      const [flag, ...value] = word.split('=');
      const option = flagsOf(at.command).find(({ long, short, required }) => required && [long, short].includes(flag));
      if (option && value.length > 0) at.given[option.attributeName()] = value.join('=');
      else at.option = option;
    } else {
      const inner = count === 0 ? at.command.commands.find((command) => command.name() === word) : undefined;
      if (inner) at.command = inner;
      else count++;
    }
  }
  return { ...at, argument: at.command.registeredArguments[count] };
}
