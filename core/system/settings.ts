import { isIP } from 'node:net';
import { join, resolve } from 'node:path';
import { Home } from './paths.ts';

export interface Settings {
  home: Home;
  vaultFile: string;
  listen: string;
  /** 0 turns TCP off. */
  port: number;
  approvalWaitMs: number;
  /** Apps for this run only: built-in names or module paths. */
  apps: string[];
  /** The size of the caches of keyed results and of tasks. */
  cacheEntries: number;
  isolated: boolean;
}

/** Each setting is a variable and a flag. The flag wins. */
export const SETTINGS = {
  home: { variable: 'BOX_HOME', flag: '--home <folder>', about: "the box's folder", usual: '/var/lib/box' },
  vault: { variable: 'BOX_VAULT', flag: '--vault <file>', about: 'the vault, if not vault.env in the home', usual: '' },
  listen: { variable: 'BOX_LISTEN', flag: '--listen <address>', about: 'the address for TCP', usual: '127.0.0.1' },
  port: { variable: 'BOX_PORT', flag: '--port <number>', about: 'the TCP port; 0 turns TCP off', usual: '7700' },
  approvalWaitMs: {
    variable: 'BOX_APPROVAL_WAIT_MS',
    flag: '--approval-wait-ms <number>',
    about: 'how long a request waits for an approval before it answers "pending"',
    usual: '150000',
  },
  apps: {
    variable: 'BOX_APPS',
    flag: '--apps <list>',
    about: 'more apps for this run, comma-separated: built-in names or module paths',
    usual: '',
  },
  cacheEntries: {
    variable: 'BOX_CACHE_ENTRIES',
    flag: '--cache-entries <number>',
    about: 'how many keyed results and tasks to keep in memory',
    usual: '1000',
  },
} as const;

type Name = keyof typeof SETTINGS;

export type SettingFlags = Partial<Record<Name, string>> & { isolation?: boolean };

/** Throws an error that names the setting if one is not valid. */
export function readSettings(flags: SettingFlags, env: NodeJS.ProcessEnv = process.env): Settings {
  const text = (name: Name): string => (flags[name] ?? env[SETTINGS[name].variable])?.trim() || SETTINGS[name].usual;
  const invalid = (name: Name, wanted: string): never => {
    const { variable, flag } = SETTINGS[name];
    throw new Error(`${variable} (${flag.split(' ')[0]}) must be ${wanted}, not "${text(name)}".`);
  };
  const whole = (name: Name, least: number, most: number): number => {
    const value = /^\d+$/.test(text(name)) ? Number(text(name)) : Number.NaN;
    return value >= least && value <= most ? value : invalid(name, `a whole number from ${least} to ${most}`);
  };
  const home = new Home(resolve(text('home')));
  const listen = text('listen');
  if (!isIP(listen) && listen !== 'localhost') invalid('listen', 'an IP address');
  return {
    home,
    vaultFile: resolve(text('vault') || join(home.root, 'vault.env')),
    listen,
    port: whole('port', 0, 65535),
    approvalWaitMs: whole('approvalWaitMs', 0, 2 ** 31 - 1),
    apps: text('apps')
      .split(',')
      .map((app) => app.trim())
      .filter(Boolean)
      .map((app) => (/[./]/.test(app) ? resolve(app) : app)),
    cacheEntries: whole('cacheEntries', 1, 1_000_000),
    isolated: flags.isolation ?? true,
  };
}

/** The variables that give another process these settings. */
export function settingsAsEnv(settings: Settings): Record<string, string> {
  const values = { ...settings, home: settings.home.root, vault: settings.vaultFile };
  return Object.fromEntries(
    Object.entries(SETTINGS).map(([name, { variable }]) => [variable, String(values[name as Name])]),
  );
}
