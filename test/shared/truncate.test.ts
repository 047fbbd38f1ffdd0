import { expect } from 'chai';
import { quote } from '../../shared/json/write.ts';
import { MASK, Scrubber } from '../../shared/scrub/scrubber.ts';
import { scrubAndClip, scrubAndClipList } from '../../shared/truncate.ts';

const SECRET = 'QQQQ-made-up-QQQQ-secret-QQQQ';
const scrubber = new Scrubber([SECRET]);

describe('clipping to both ends', () => {
  it('only scrubs a value that fits', () => {
    expect(scrubAndClip(`a ${SECRET}`, 100, scrubber)).to.equal(`a ${MASK}`);
    expect(scrubAndClip({ a: [SECRET, 1] }, 100, scrubber)).to.eql({ a: [MASK, 1] });
    expect(scrubAndClipList(['echo', SECRET], 256, scrubber)).to.eql(['echo', MASK]);
  });

  it('stays within the limit, and splits no secret or character', () => {
    for (const filler of ['x', '😀', '\u0001', '\u2028', SECRET]) {
      for (let limit = 100; limit < 140; limit++) {
        const clipped = scrubAndClip(`first${filler.repeat(200)}last`, limit, scrubber);
        expect(clipped).to.match(/^first[^Q]*\[… \d+ bytes left out …\][^Q]*last$/);
        expect(Buffer.byteLength(quote(clipped))).to.be.at.most(limit);
        expect(clipped).to.equal(clipped.toWellFormed());
      }
    }
    expect(scrubAndClip({ a: 'x'.repeat(500), z: 1 }, 100, scrubber)).to.match(/^\{"a":"x+\[….*x","z":1\}$/);
  });

  it('hides a secret that crosses a cut in a text too long to search whole', () => {
    for (let lead = 0; lead < 120; lead += 7) {
      const end = 'x'.repeat(lead) + SECRET + 'x'.repeat(lead);
      expect(scrubAndClip(end + 'y'.repeat(100_000) + end, 200, scrubber)).to.match(/^[^Q]*left out[^Q]*$/);
    }
  });

  it('hides the end of a credential that begins far before a cut', () => {
    const withShapes = new Scrubber({ values: [], credentials: [] });
    const key = `-----BEGIN PRIVATE KEY-----\n${`${'QUJD'.repeat(16)}\n`.repeat(200)}-----END PRIVATE KEY-----`;
    const spellings = ['P', '%50', '%c1%90', '\\u0050'].map((letter) => key.replace('PRIVATE', `${letter}RIVATE`));
    for (const credential of [...spellings, `Authorization: Bearer ${'QUJD'.repeat(4000)}`]) {
      const clipped = scrubAndClip(`${'a line\n'.repeat(30_000)}${credential} last`, 2000, withShapes);
      expect(clipped).to.match(/^a line[^Q]*left out[^Q]*last$/);
    }
  });

  it('leaves a list a list, with its first and last words', () => {
    const many = Array.from({ length: 5000 }, (_, index) => `file${index}`);
    for (const middle of [many, ['y'.repeat(9000)], ['y'.repeat(9000), 'z'.repeat(9000), ...many]]) {
      const clipped = scrubAndClipList(['rm', ...middle, 'end'], 1024, scrubber);
      expect([clipped[0], clipped.at(-1)]).to.eql(['rm', 'end']);
      expect(Buffer.byteLength(JSON.stringify(clipped))).to.be.at.most(1024);
      expect(clipped.join(' ')).to.include('left out');
    }
  });
});
