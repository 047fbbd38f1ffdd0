import { expect } from 'chai';
import fc from 'fast-check';
import { encodeFrames, FrameReader } from '../../shared/link/frames.ts';

const seeded = { seed: 5, numRuns: 500 };

function read(bytes: Buffer, chunkBytes: number) {
  const frames = [];
  const reader = new FrameReader((head, body) => frames.push({ head, body }));
  for (let at = 0; at < bytes.length; at += chunkBytes) reader.push(bytes.subarray(at, at + chunkBytes));
  return frames;
}

describe('link frames', () => {
  const text = fc.string({ unit: 'binary' });
  const frames = fc.array(
    fc.record({ head: fc.record({ text }), body: fc.oneof(text, fc.uint8Array().map(Buffer.from)) }),
  );
  const encode = (sent) => encodeFrames(sent.map(({ head, body }) => ({ head: JSON.stringify(head), body })));
  const chunkBytes = fc.integer({ min: 1, max: 64 });

  it('arrive whole and in order, wherever the chunks end', () => {
    const property = fc.property(frames, chunkBytes, (sent, size) => {
      expect(read(encode(sent), size)).to.eql(sent.map(({ head, body }) => ({ head, body: Buffer.from(body) })));
    });
    fc.assert(property, seeded);
  });

  it('give frames or one of two plain errors for any bytes', () => {
    const damaged = fc.tuple(frames, fc.nat(), fc.nat(255)).map(([sent, at, byte]) => {
      const bytes = encode(sent);
      bytes[at % bytes.length] = byte;
      return bytes;
    });
    const property = fc.property(fc.oneof(damaged, fc.uint8Array().map(Buffer.from)), chunkBytes, (bytes, size) => {
      try {
        read(bytes, size);
      } catch (error) {
        expect(error.message).to.match(
          /^(A frame of \d+ bytes is over \d+|The head of a frame is not (JSON|an object))\.$/,
        );
      }
    });
    fc.assert(property, seeded);
  });

  it('refuse a huge length before they wait for its bytes', () => {
    expect(() => read(Buffer.alloc(8, 0xff), 8)).to.throw(/is over/);
  });
});
