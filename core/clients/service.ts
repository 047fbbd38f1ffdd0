// The systemd service of deploy/boxlog.service, where it is installed.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { codeOf } from '../../shared/errors.ts';
import type { Home } from '../system/paths.ts';
import { SETTINGS } from '../system/settings.ts';
import { hasSystemd, showUnit } from '../system/systemd.ts';

const UNIT = 'boxlog.service';
const UNIT_FOLDERS = ['/etc', '/run', '/usr/local/lib', '/usr/lib', '/lib'].map((top) => `${top}/systemd/system`);

export interface Service {
  /** Its core is running, or is about to. */
  isActive: boolean;
  startsAtBoot: boolean;
  /** The command that starts it. */
  start: string;
}

/** A path may be missing, or closed to a user other than root. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'EACCES'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** The home that a unit serves. A flag beats its files, a later file an earlier one, and these its own variables. */
export function homeOfUnit(property: (name: string) => string[]): string {
  const flag = / --home[ =](.+?)(?= --| serve | ;)/.exec(property('ExecStart').join())?.[1];
  const inFiles = property('EnvironmentFiles').map((entry) => {
    const text = ifReadable(() => readFileSync(entry.replace(/ \(ignore_errors=\w+\)$/, ''), 'utf8')) ?? '';
    return (parseEnv(text.replace(/^\s*;.*$/gm, '')) as NodeJS.ProcessEnv).BOX_HOME;
  });
  const [, quoted, bare] = /(?:^| )(?:"BOX_HOME=([^"]*)"|BOX_HOME=(\S*))/.exec(property('Environment').join()) ?? [];
  const given = flag ?? inFiles.findLast((home) => home !== undefined) ?? quoted ?? bare;
  return resolve('/', given?.trim() || SETTINGS.home.usual);
}

/** The service, if it is installed and serves this home. */
export function serviceFor(home: Home): Service | undefined {
  // With no unit, systemd is not asked: a user other than root may have no way to reach it.
  if (!hasSystemd() || !UNIT_FOLDERS.some((folder) => existsSync(join(folder, UNIT)))) return undefined;
  const property = showUnit(UNIT);
  const real = (path: string) => ifReadable(() => realpathSync(path)) ?? path;
  if (property('LoadState')[0] !== 'loaded' || real(homeOfUnit(property)) !== real(home.root)) return undefined;
  const [state] = property('ActiveState');
  // A unit that has used up its tries refuses a start until it is reset.
  const reset = state === 'failed' ? 'sudo systemctl reset-failed boxlog && ' : '';
  return {
    isActive: state === 'active' || state === 'activating',
    startsAtBoot: property('UnitFileState')[0] === 'enabled',
    start: `${reset}sudo systemctl start boxlog`,
  };
}

export function serviceIsDown(home: Home, { isActive, start }: Service): Error {
  const state = isActive
    ? 'does not answer yet. See why with: journalctl -u boxlog'
    : `is not running. Start it with: ${start}`;
  return new Error(`The service boxlog is installed for ${home.root}, and ${state}`);
}
