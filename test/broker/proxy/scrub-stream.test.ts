import { expect } from 'chai';
import fc from 'fast-check';
import { ChunkScrubber } from '../../../broker/proxy/scrub-stream.ts';
import { MASK, Scrubber } from '../../../shared/scrub/scrubber.ts';

const KEY = 'sk-test/0123456789+abcdef';
const UMLAUTS = 'pässwörd 🔑 größe';
const scrubber = new Scrubber([KEY, UMLAUTS, 'abcdef-and-more']);

function scrubInChunks(bytes, sizes) {
  const chunks = new ChunkScrubber();
  const parts = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length];
    parts.push(chunks.push(bytes.subarray(at, end), scrubber, false));
    at = end;
  }
  return Buffer.concat([...parts, chunks.push(Buffer.alloc(0), scrubber, true)]);
}

describe('scrubbing a stream', () => {
  const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 900 })), { minLength: 1 });

  it('gives what scrubbing the whole text gives, wherever the chunks are cut', () => {
    const encoded = ['base64', 'hex'].map((encoding) => Buffer.from(KEY).toString(encoding));
    const wrapped = encoded.map((form) => `${'A'.repeat(60)}${form.slice(0, 16)}\r\n${form.slice(16)}`);
    const secret = fc.constantFrom(
      ...wrapped,
      KEY,
      UMLAUTS,
      `${KEY}-and-more`,
      encodeURIComponent(UMLAUTS),
      ...encoded,
    );
    const filler = fc.constantFrom('\n', 'é', KEY.slice(0, -1), '.'.repeat(2 * scrubber.longest));
    const property = fc.property(fc.array(fc.oneof(secret, filler)), sizes, (pieces, cuts) => {
      const text = pieces.join(' ');
      expect(String(scrubInChunks(Buffer.from(text), cuts))).to.equal(scrubber.scrub(text));
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('finds a secret that lies across the point up to which a long line is let through', () => {
    const { longest } = scrubber;
    for (let shift = -1; shift <= KEY.length + 1; shift++) {
      const around = (text) => '.'.repeat(2 * longest - shift) + text + '.'.repeat(2 * longest);
      expect(String(scrubInChunks(Buffer.from(around(KEY)), [3 * longest]))).to.equal(around(MASK));
    }
  });

  it('changes nothing but the secret in bytes that are not text', () => {
    const noise = fc.uint8Array({ maxLength: 1000, size: 'max' });
    const property = fc.property(noise, fc.constantFrom(KEY, UMLAUTS), noise, sizes, (before, secret, after, cuts) => {
      const around = (text) => Buffer.concat([before, Buffer.from(text), after]);
      expect(scrubInChunks(around(secret), cuts).toString('hex')).to.equal(around(MASK).toString('hex'));
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('holds back as much of a right guess as of a wrong one', () => {
    const passed = (text) => new ChunkScrubber().push(Buffer.from(text), scrubber, false).length;
    for (const lead of ['', 'line\n', '.'.repeat(2 * scrubber.longest)]) {
      for (let length = 1; length < KEY.length; length++) {
        expect(passed(lead + KEY.slice(0, length))).to.equal(passed(lead + '#'.repeat(length)));
      }
    }
  });

  it('lets whole lines through at once, and holds back a bounded end of the last', () => {
    const chunks = new ChunkScrubber();
    expect(String(chunks.push(Buffer.from('data: 1\n\ndata'), scrubber, false))).to.equal('data: 1\n\n');
    expect(chunks.push(Buffer.alloc(100_000, '.'), scrubber, false)).to.have.length(100_004 - scrubber.longest);
  });
});
