// Checkpoints, as c2sp.org/tlog-checkpoint has them.
import { type Hash, isHash } from './merkle.ts';
import { cosignatureOf, isSignedBy, type Note, parseNote, type Verifier, verifierFor } from './note.ts';

export interface Checkpoint {
  origin: string;
  size: number;
  root: Hash;
}

/** The keys that must have signed a checkpoint. */
export interface Trust {
  log: Verifier;
  witnesses: Verifier[];
}

/** What was to be proved does not hold. The message is a sentence that says why. */
export class ProofFailed extends Error {}

export const checkpointText = ({ origin, size, root }: Checkpoint): string => `${origin}\n${size}\n${root}\n`;

/** Checks only the form. Undefined if it is not that of a checkpoint. */
export function parseCheckpoint(signed: string): (Checkpoint & { note: Note }) | undefined {
  const note = parseNote(signed);
  const [origin, size = '', root] = note?.text.split('\n') ?? [];
  if (!note || !origin || !/^(0|[1-9]\d{0,14})$/.test(size) || !isHash(root)) return undefined;
  return { origin, size: Number(size), root, note };
}

/** Gives the checkpoint, with a sentence for each witness. Throws ProofFailed unless every key has signed it. */
export function openCheckpoint(signed: string, { log, witnesses }: Trust): Checkpoint & { witnessed: string[] } {
  const checkpoint = parseCheckpoint(signed);
  if (!checkpoint) throw new ProofFailed('The checkpoint is not in the form that boxlog checkpoint prints.');
  const { origin, size, root, note } = checkpoint;
  // A signature does not cover its key's name, so only this keeps one history from passing for another.
  if (origin !== log.name && isSignedBy(note, verifierFor(origin, log.publicKey))) {
    throw new ProofFailed(
      `The same box signed the checkpoint, but for the origin ${origin}, and the key is for ${log.name}. ` +
        'A box takes a new origin when its log may have gone back, as after a restore.',
    );
  }
  if (origin !== log.name || !isSignedBy(note, log))
    throw new ProofFailed('The checkpoint was not signed with that key, or was changed since.');
  const witnessed = witnesses.map((witness) => {
    const cosignature = cosignatureOf(note, witness);
    if (!cosignature) throw new ProofFailed(`The checkpoint has no valid cosignature of the witness ${witness.name}.`);
    return `${witness.name} cosigned it at ${cosignature.at.toISOString()}.`;
  });
  return { origin, size, root, witnessed };
}
