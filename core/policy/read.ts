import { lstatSync, readFileSync } from 'node:fs';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { parseJsonFile } from '../system/json-file.ts';
import { type PolicyFields, policySchema } from './schema.ts';

function readBytes(path: string, mustExist: boolean): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    if (lstatSync(path, { throwIfNoEntry: false })) throw new Error('It is a link that leads to no file.');
    if (mustExist) throw new Error('There is no such file.');
    return Buffer.from('{}');
  }
}

/** A missing file is the default policy, unless it must exist. Throws an error that names the line and the field. */
export function readPolicy(path: string, mustExist = false): PolicyFields {
  try {
    return parseJsonFile(readBytes(path, mustExist), policySchema);
  } catch (error) {
    throw new Error(`The policy in ${path} cannot be used. ${messageOf(error)}`);
  }
}
