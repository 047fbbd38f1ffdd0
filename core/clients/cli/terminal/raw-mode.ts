// Node's own raw mode still turns a line feed into two characters, which would move a full-screen program's cursor.
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { TerminalSize } from '../../../../shared/link/attach.ts';
import { RESET_ALL } from '../../../../shared/terminal/modes.ts';
import { SYSTEM_PATH } from '../../../sandbox/inside.ts';

const MAKE_RAW = 'exec <&3; stty -g && stty raw -echo -iexten && stty -g';
/**
 * A script that outlives this process. If it reads a line, the terminal was restored and it exits. If its input ends
 * first, this process was killed, and it restores the terminal, unless a shell has changed the settings meanwhile.
 */
const GUARD = 'read -r _ && exit; printf %s "$3" >&4; exec <&3; [ "$(stty -g)" != "$2" ] || stty "$1"';
const env = { PATH: SYSTEM_PATH };

/** The terminal is handed on as descriptor 3, since Node would make it blocking as a child's input. */
const withTerminal = (script: string, ...args: string[]): string =>
  execFileSync('/bin/sh', ['-c', script, 'boxlog', ...args], { env, stdio: ['ignore', 'pipe', 'pipe', 0] }).toString();

/** Starts a process that restores the terminal if this one is killed. Returns the function that dismisses it. */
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

/**
 * Makes standard input's terminal pass on every key as it is. Returns the function that undoes that, which never
 * throws.
 */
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
