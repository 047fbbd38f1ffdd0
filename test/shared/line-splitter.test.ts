import { expect } from 'chai';
import fc from 'fast-check';
import { LineSplitter, TOO_LONG } from '../../shared/line-splitter.ts';

describe('splitting lines', () => {
  it('gives the same lines wherever the chunks end, and holds no more than the limit and a CR', () => {
    const chunk = fc.string({ unit: fc.constantFrom('a', 'b', 'c', '\r', '\n'), maxLength: 8 });
    const property = fc.property(fc.array(chunk), fc.integer({ min: 1, max: 6 }), (chunks, limit) => {
      const splitter = new LineSplitter(limit);
      const lines = chunks.flatMap((text) => {
        const ended = [...splitter.push(Buffer.from(text))];
        expect(splitter.heldBytes).to.be.at.most(limit + 1);
        return ended;
      });
      const whole = chunks.join('').split('\n');
      if (whole.at(-1) === '') whole.pop();
      expect([...lines, ...splitter.end()].map((line) => (line === TOO_LONG ? line : String(line)))).to.eql(
        whole.map((line) => line.replace(/\r$/, '')).map((line) => (line.length > limit ? TOO_LONG : line)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
