import { join } from 'node:path';
import { isatty } from 'node:tty';
import { shellQuoted } from '../../../shared/shell.ts';
import type { Notes } from './notes.ts';

/** As long as a timer can be set for. An agent's clock runs on while the box is paused or a person is away. */
export const NO_TIMEOUT_SECONDS = Math.floor((2 ** 31 - 1) / 1000);

/** By absolute path, because an agent may start it from a login shell, which sets a PATH of its own. */
function bundled(name: string): [node: string, script: string] {
  return [process.execPath, join(__dirname, `${name}.cjs`)];
}

export function mcpCommand(): { command: string; args: string[] } {
  const [command, script] = bundled('mcp');
  return { command, args: [script, '--wait'] };
}

export const hasTerminal = (): boolean => isatty(0) && isatty(1);

/**
 * `boxlog hook` as both agents' settings describe a hook. Only exit code 2 stops a tool, so the shell turns every
 * failure into that, even a crash. At the end of a turn `mayBlock` must be false, since there a 2 tells the agent to
 * keep going.
 */
export function hookHandler(notes: Notes, mayBlock = true) {
  const words = [...bundled('hook'), '--notes', notes.folder].map(shellQuoted);
  return { type: 'command', command: `${words.join(' ')} || exit ${mayBlock ? 2 : 1}`, timeout: NO_TIMEOUT_SECONDS };
}

/** An agent's command line. What follows `--` is its prompt, and is left alone. */
export class CommandLine {
  private readonly words: string[];
  private readonly tail: string[];

  constructor(command: string[]) {
    const end = command.includes('--') ? command.indexOf('--') : command.length;
    this.words = command.slice(0, end);
    this.tail = command.slice(end);
  }

  has(...names: string[]): boolean {
    return this.words.some((word) => names.includes(word));
  }

  /** Whether its first argument is one of these. */
  startsWith(...names: string[]): boolean {
    return names.includes(this.words[1] ?? '');
  }

  /** Removes every `--name VALUE` and `--name=VALUE`, and returns the values. */
  take(...names: string[]): string[] {
    const values: string[] = [];
    for (;;) {
      const at = this.words.findIndex((word) => names.includes(word.split('=', 1)[0] ?? ''));
      if (at === -1) return values;
      const [word = ''] = this.words.splice(at, 1);
      values.push(word.includes('=') ? word.slice(word.indexOf('=') + 1) : (this.words.splice(at, 1)[0] ?? ''));
    }
  }

  with(...options: string[]): string[] {
    return [...this.words, ...options, ...this.tail];
  }

  /** As `with`, but before any command of the agent's own, which might not know the options. */
  withFirst(...options: string[]): string[] {
    return [...this.words.toSpliced(1, 0, ...options), ...this.tail];
  }
}
