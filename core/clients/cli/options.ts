import { type Command, InvalidArgumentError } from 'commander';
import { KIB } from '../../../shared/limits.ts';
import { readSettings, type Settings } from '../../system/settings.ts';
import { Admin } from '../admin.ts';

export interface JsonOption {
  json?: boolean;
}

/** A command that prints data, and so takes --json. */
export function dataCommand(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description).option('--json', 'print JSON');
}

export function settingsOf(command: Command): Settings {
  return readSettings(command.optsWithGlobals());
}

export function adminOf(command: Command): Admin {
  return new Admin(settingsOf(command).home);
}

export function taskPath(id: string, rest = ''): string {
  return `/api/tasks/${encodeURIComponent(id)}${rest}`;
}

/** KB, MB and GB count in 1,024s, as the box's own limits do. */
export function parseSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/i.exec(text.trim());
  if (!match) throw new InvalidArgumentError('Give a size such as 500000, 64KB, 40MB or 2GiB.');
  return Math.round(Number(match[1]) * KIB ** (match[2] ? 'kmgt'.indexOf(match[2].toLowerCase()) + 1 : 0));
}

export function parseWhole(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number of 0 or more.');
  return Number(text);
}

export function parseAmount(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number of 0 or more.');
  return Number(text);
}

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

/** Gives seconds, which is also what a number with no unit means. */
export function parseDuration(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)\s*([smhd]?)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!amount) throw new InvalidArgumentError('Give a duration such as 90s, 10m, 2h or 30d.');
  return Number(amount) * (UNIT_SECONDS[unit || 's'] as number);
}
