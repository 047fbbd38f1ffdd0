// The records that the box keeps beside a task's files.
import * as fs from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { codeOf } from '../../shared/errors.ts';
import { replaceDurably } from '../system/disk.ts';
import { cannotStartAgain, needMemory } from '../system/job.ts';

/** How much more than its file a record takes once it is loaded and worked on. */
const LOADED_TIMES_SIZE = 6;

/** Undefined only if there is no such file. One that cannot be read is an error, never an empty answer. */
export function load<T>(path: string, parse: (bytes: Buffer) => T = deserialize): T | undefined {
  try {
    needMemory(LOADED_TIMES_SIZE * fs.statSync(path).size);
    return parse(fs.readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new Error(`${path} cannot be read (${codeOf(error) ?? 'it is damaged'}).`);
  }
}

/** Returns once the record is on disk. A crash leaves the old one or the new. */
export function save(path: string, record: unknown): void {
  cannotStartAgain();
  replaceDurably(path, serialize(record));
}
