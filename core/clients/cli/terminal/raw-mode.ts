// Node's own raw mode still turns a line feed into two characters, which would move a full-screen program's cursor.
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { TerminalSize } from '../../../../shared/link/attach.ts';
import { RESET_ALL } from '../../../../shared/terminal/modes.ts';
import { SYSTEM_PATH } from '../../../sandbox/inside.ts';

const MAKE_RAW = 'exec <&3; stty -g && stty raw -echo -iexten && stty -g';
/**
 * Outlives this process. A line means that the terminal was restored, and the end of its input that this process was
 * killed first. Settings that a shell has changed meanwhile are left alone.
 */
const GUARD = 'read -r _ && exit; printf %s "$3" >&4; exec <&3; [ "$(stty -g)" != "$2" ] || stty "$1"';
const env = { PATH: SYSTEM_PATH };

/** The terminal is handed on as descriptor 3, since Node would make it blocking as a child's input. */
const withTerminal = (script: string, ...args: string[]): string =>
  execFileSync('/bin/sh', ['-c', script, 'boxlog', ...args], { env, stdio: ['ignore', 'pipe', 'pipe', 0] }).toString();

/** Has the terminal put back if this process is killed before what this gives is called. */
export function guardTerminal(saved = '', raw = ''): () => void {
  const guard = spawn('/bin/sh', ['-c', GUARD, 'boxlog', saved, raw, process.stdout.isTTY ? RESET_ALL : ''], {
    env,
    stdio: ['pipe', 'ignore', 'ignore', 0, 1],
    detached: true,
  });
  guard.unref();
  guard.stdin?.on('error', () => {});
  return () => void guard.stdin?.end('\n');
}

/** Has standard input's terminal pass on every key as it is. Gives what undoes that, which never throws. */
export function enterRawMode(): () => void {
  const [saved = '', raw = ''] = withTerminal(MAKE_RAW).split('\n');
  const dismissGuard = guardTerminal(saved, raw);
  return () => {
    try {
      withTerminal('stty "$1" <&3', saved);
    } catch {
      // The terminal has hung up.
    }
    dismissGuard();
  };
}

/** Whether a person can type to this process. A job in the background would be stopped for trying to read. */
export function hasKeyboard(): boolean {
  if (!process.stdin.isTTY) return false;
  const stat = readFileSync('/proc/self/stat', 'utf8');
  const [, , group, , , foreground] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return foreground === '-1' || foreground === group;
}

export const isInteractive = (): boolean => process.stdout.isTTY === true && hasKeyboard();

export function terminalSize(): TerminalSize | undefined {
  const { columns, rows } = process.stdout.isTTY ? process.stdout : process.stderr;
  return columns && rows ? { columns, rows } : undefined;
}
