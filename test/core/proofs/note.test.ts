import { expect } from 'chai';
import { isSignedBy, type Note, parseNote, parseVerifier } from '../../../core/proofs/note.ts';

// The example of c2sp.org/signed-note.
const KEY = 'example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k';
const SIGNATURE =
  '— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n';
const NOTE = `This is an example message.\n\n${SIGNATURE}`;

describe('a signed note', () => {
  const holds = (note: string) => isSignedBy(parseNote(note) as Note, parseVerifier(KEY, 'log', 'It'));

  it("holds with its key's signature, whatever other keys signed", () => {
    expect(holds(NOTE)).to.equal(true);
    expect(holds(NOTE + '— other AAAAAAAA\n'.repeat(16))).to.equal(true);
  });

  it('fails with another text, no signature of the key, or a false one beside the true', () => {
    expect(holds(NOTE.replace('an', 'no'))).to.equal(false);
    expect(holds(NOTE.replace('foo', 'bar'))).to.equal(false);
    expect(holds(NOTE + SIGNATURE.replace('srV1', 'srV2'))).to.equal(false);
  });

  it('has no control character, no loose base64 and no missing end', () => {
    for (const note of [NOTE.replace('This', '\x1b'), NOTE.replace('QM=', 'QN='), NOTE.trimEnd(), 'text\n\n', ''])
      expect(parseNote(note)).to.equal(undefined);
  });

  it('names what is wrong with a key, and does not quote it', () => {
    expect(() => parseVerifier('secret', 'log', 'It')).to.throw(/^It is not a verifier key/);
    expect(() => parseVerifier(KEY.slice(0, -4), 'log', 'It')).to.throw(/cut or mistyped/);
    expect(() => parseVerifier(KEY, 'witness', 'It')).to.throw(/type 1. A witness's Ed25519 key has type 4/);
  });
});
