import * as fs from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../../shared/errors.ts';
import { KIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { ifVisible } from '../../../sandbox/toolchains/kinds.ts';
import type { Project } from './schema.ts';

const PROJECT_FILE = 'boxlog.json';
const MOST_BYTES = 64 * KIB;

/** A folder's boxlog.json. It is read once, so that what is checked for trust is what is used. */
export interface ProjectFile {
  path: string;
  /** Undefined if it is too large, or is no file that the caller can read. */
  bytes: Buffer | undefined;
}

export function findProjectFile(folder: string): ProjectFile | undefined {
  const path = join(ifVisible(() => fs.realpathSync(folder)) ?? folder, PROJECT_FILE);
  if (!ifVisible(() => fs.lstatSync(path))) return undefined;
  const stats = ifVisible(() => fs.statSync(path));
  return {
    path,
    bytes: stats?.isFile() && stats.size <= MOST_BYTES ? ifVisible(() => fs.readFileSync(path)) : undefined,
  };
}

/** Rejects with the line and the field that are wrong. */
export async function parseProject({ path, bytes }: ProjectFile): Promise<Project> {
  const { projectIn } = await import('./parse-project.ts');
  try {
    if (!bytes) throw new Error(`It must be a file that you can read, of at most ${formatSize(MOST_BYTES)}.`);
    return projectIn(bytes);
  } catch (error) {
    throw new Error(`${path} cannot be used. ${messageOf(error)}`);
  }
}
