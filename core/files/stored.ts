// The records that the box keeps beside a task's files.
import * as fs from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { codeOf } from '../../shared/errors.ts';
import { replaceDurably } from '../system/disk.ts';

/** Undefined only if there is no such file. One that cannot be read is an error, never an empty answer. */
export function load<T>(path: string, parse: (bytes: Buffer) => T = deserialize): T | undefined {
  try {
    return parse(fs.readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new Error(`${path} cannot be read (${codeOf(error) ?? 'it is damaged'}).`);
  }
}

/** Returns once the record is on disk. A crash leaves the old one or the new. */
export function save(path: string, record: unknown): void {
  replaceDurably(path, serialize(record));
}
