// What the box asks of systemd, on a machine that systemd has booted.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { messageOf } from '../../shared/errors.ts';

const ANSWER_WAIT_MS = 60_000;

/** The test that sd_booted(3) describes. */
export const hasSystemd = (): boolean => existsSync('/run/systemd/system');

/** Gives what the program printed. Throws with its complaint. */
export function askSystemd(program: 'systemctl' | 'busctl', ...args: string[]): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    encoding: 'utf8',
    timeout: ANSWER_WAIT_MS,
  });
  if (error || status !== 0) throw new Error(`${program}: ${error ? messageOf(error) : stderr.trim()}`);
  return stdout;
}

/** Gives the values of a unit's property, of which some have none and some have several. */
export function showUnit(unit: string): (property: string) => string[] {
  const lines = askSystemd('systemctl', 'show', '--', unit).split('\n');
  return (property) =>
    lines.flatMap((line) => (line.startsWith(`${property}=`) ? line.slice(property.length + 1) : []));
}
