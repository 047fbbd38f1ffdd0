import { accessSync, constants } from 'node:fs';
import type { Command } from 'commander';
import { codeOf } from '../../../shared/errors.ts';
import { readVaultValues } from '../../vault/file.ts';
import { settingsOf } from './options.ts';

/**
 * The vault's values, if they name a cluster. A user who cannot read the vault lacks the cluster's credentials, and
 * gets undefined.
 */
export function clusterSettings(command: Command): Map<string, string> | undefined {
  const { vaultFile } = settingsOf(command);
  try {
    accessSync(vaultFile, constants.R_OK);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'EACCES') return undefined;
    throw error;
  }
  const values = readVaultValues(vaultFile);
  return values.get('ELASTIC_URL')?.trim() ? values : undefined;
}
