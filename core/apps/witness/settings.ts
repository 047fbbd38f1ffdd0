import { parseVerifier, type Verifier } from '../../proofs/note.ts';
import { addressOf, required, type Setting } from '../http.ts';

export const SETTINGS = ['WITNESSES', 'WITNESS_EVERY_SECONDS'];

const USUAL_EVERY_SECONDS = 60;
/** With the box's own, that is as many signatures as every verifier must accept. */
const MAX_WITNESSES = 15;

export interface Witness {
  verifier: Verifier;
  /** Its submission prefix, with no slash at the end. */
  url: string;
}

/** Each witness is a verifier key and then an address. Spaces, commas or line ends stand between the words. */
export function witnessesOf(setting: Setting): Witness[] {
  const words = required(setting, 'WITNESSES').match(/[^\s,]+/g) ?? [];
  if (words.length === 0 || words.length % 2 !== 0)
    throw new Error('WITNESSES must give a verifier key and then an address for each witness.');
  if (words.length > 2 * MAX_WITNESSES) throw new Error(`WITNESSES may name up to ${MAX_WITNESSES} witnesses.`);
  return Array.from({ length: words.length / 2 }, (_, at) => ({
    verifier: parseVerifier(words[2 * at] as string, 'witness', `Word ${2 * at + 1} of WITNESSES`),
    url: addressOf(() => words[2 * at + 1], `Word ${2 * at + 2} of WITNESSES`),
  }));
}

export function intervalMsOf(setting: Setting): number {
  const seconds = Number(setting('WITNESS_EVERY_SECONDS')?.trim() || USUAL_EVERY_SECONDS);
  if (!(seconds >= 1)) throw new Error('WITNESS_EVERY_SECONDS must be a number of 1 or more.');
  return seconds * 1000;
}
