import { readFileSync } from 'node:fs';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { validate } from '../../shared/validate.ts';
import { type PolicyFields, policySchema } from './schema.ts';

function readText(path: string, mustExist: boolean): string {
  try {
    // The decoder drops a byte order mark.
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ENOENT' && mustExist) throw new Error('There is no such file.');
    if (codeOf(error) === 'ENOENT') return '{}';
    throw codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? new Error('It must be saved as UTF-8.') : error;
  }
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(text.trim() ? `It is not valid JSON: ${messageOf(error)}.` : 'It is empty; write {} or remove it.');
  }
}

/** A missing file is the default policy, unless it must exist. Throws an error that names the field. */
export function readPolicy(path: string, mustExist = false): PolicyFields {
  try {
    return validate(policySchema, parse(readText(path, mustExist)), 'It');
  } catch (error) {
    throw new Error(`The policy in ${path} cannot be used. ${messageOf(error)}`);
  }
}
