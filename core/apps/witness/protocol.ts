// The client's side of c2sp.org/tlog-witness.
import { sha256 } from '../../../shared/hash.ts';
import { KIB } from '../../../shared/limits.ts';
import type { SignedCheckpoint } from '../../../shared/proofs.ts';
import { cosignatureOf, parseNote } from '../../proofs/note.ts';
import { agentsWithLimit } from '../http.ts';
import type { ReaderBox } from '../types.ts';
import type { Witness } from './settings.ts';

const REQUEST_TIMEOUT_MS = 10_000;
/** Room for 16 post-quantum signatures. */
const REPLY_BYTES = 128 * KIB;
/**
 * The first request may only tell us the size that the witness has, and another sender may change that before the
 * second.
 */
const TRIES = 3;

const agentFor = agentsWithLimit(REPLY_BYTES);

async function ask({ verifier, url }: Witness, path: string, body: string | undefined, box: ReaderBox) {
  const address = new URL(url + path);
  const { origin, pathname } = address;
  const agent = agentFor(address);
  const signal = AbortSignal.any([box.signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
  try {
    const reply = await agent.request({ origin, path: pathname, method: body ? 'POST' : 'GET', body, signal });
    return { status: reply.statusCode, text: await reply.body.text() };
  } catch (error) {
    const { code, name } = error as NodeJS.ErrnoException;
    throw new Error(`${verifier.name} did not answer (${typeof code === 'string' ? code : name}).`);
  }
}

/**
 * The error for a witness that holds another history of this log. Anyone on the network could forge its refusal, so
 * the box takes a new origin only if the witness shows a conflicting checkpoint that the box itself signed.
 */
async function explainConflict(witness: Witness, origin: string, what: string, box: ReaderBox): Promise<Error> {
  const held = await ask(witness, `/${sha256(origin)}/checkpoint`, undefined, box).catch(() => undefined);
  const next =
    held?.status === 200 && (await box.checkpoints.confront(held.text))
      ? 'The log has gone back, so the box has taken a new origin.'
      : 'If the log went back, as with a snapshot of the disk, run: boxlog checkpoint --new-origin';
  return new Error(`${witness.verifier.name} ${what}. ${next}`);
}

function explainRefusal(name: string, status: number, { origin }: SignedCheckpoint): Error {
  const register = 'Give its operator what this prints: boxlog checkpoint --key';
  if (status === 404) return new Error(`${name} does not know the origin ${origin} (404). ${register}`);
  if (status === 403) return new Error(`${name} does not trust this box's key (403). ${register}`);
  return new Error(`${name} refused the checkpoint (${status}).`);
}

/**
 * Resolves to the witness's signature line, once that is verified. `knownSize` is a guess at the size that it last
 * cosigned. Rejects with a sentence that names the witness.
 */
export async function cosign(
  witness: Witness,
  signed: SignedCheckpoint,
  knownSize: number,
  box: ReaderBox,
): Promise<string> {
  const { name } = witness.verifier;
  const { checkpoint, origin, size } = signed;
  for (let tries = 0, old = knownSize; tries < TRIES; tries++) {
    const { hashes } = await box.checkpoints.consistency(old, size);
    const body = [`old ${old}`, ...hashes, '', checkpoint].join('\n');
    const { status, text } = await ask(witness, '/add-checkpoint', body, box);
    if (status === 200) {
      const note = parseNote(checkpoint + text);
      const cosignature = note && checkpoint.startsWith(note.text) && cosignatureOf(note, witness.verifier);
      if (cosignature) return cosignature.line;
      throw new Error(`${name} answered with no cosignature that its key in WITNESSES verifies.`);
    }
    if (status === 422)
      throw await explainConflict(witness, origin, 'has cosigned another history of this log (422)', box);
    if (status !== 409 || !/^\d{1,15}\n?$/.test(text)) throw explainRefusal(name, status, signed);
    old = Number(text);
    if (old > size)
      throw await explainConflict(witness, origin, `has cosigned ${old} lines, and the log has ${size} (409)`, box);
  }
  throw new Error(`${name} gave another size at each of ${TRIES} tries (409).`);
}
