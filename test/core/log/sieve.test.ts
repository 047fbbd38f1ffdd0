import { expect } from 'chai';
import fc from 'fast-check';
import { Sieve } from '../../../core/log/search/sieve.ts';
import { findMatch, patternOf } from '../../../shared/match.ts';

const ALPHABET = [...'abkKsS \n"\\/.*(éÉßẞσςΣжЖ語🚲𐐀𐐨ſ\u212a\u2028\u0301<1'];
const text = (minLength: number, maxLength: number) =>
  fc.array(fc.constantFrom(...ALPHABET), { minLength, maxLength }).map((chars) => chars.join(''));

const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0').toUpperCase()}`;
/** As the box, Python and Go, and PHP write JSON. */
const WRITERS = [
  JSON.stringify,
  (event) => JSON.stringify(event).replace(/[^ -~]|</g, escaped),
  (event) => JSON.stringify(event).replaceAll('/', '\\/'),
];

describe("a search's sieve", () => {
  it('lets through every line that holds the text, however that is spelled and wherever it stands', () => {
    const recase = (word: string, upper: boolean) => (upper ? word.toUpperCase() : word.toLowerCase());
    const parts = [
      text(0, 9),
      text(1, 12),
      text(0, 9),
      fc.boolean(),
      fc.boolean(),
      fc.constantFrom(...WRITERS),
    ] as const;
    let found = 0;
    const property = fc.property(...parts, (before, word, after, upper, asList, write) => {
      const whole = before + recase(word, upper) + after;
      const event = asList ? { argv: whole.split(' ') } : { text: whole };
      if (!findMatch(event, patternOf(word))) return;
      found++;
      const line = Buffer.from(write(event));
      const run = Buffer.concat([Buffer.from('{}\n'), line, Buffer.from('\n{}\n')]);
      expect([...new Sieve(word).candidates(run)]).to.deep.include([3, 3 + line.length]);
    });
    fc.assert(property, { seed: 1, numRuns: 600 });
    expect(found).to.be.above(300);
  });

  it('holds back lines that do not', () => {
    const run = Buffer.from('{"text":"a needl e"}\n{"text":"NEEDLE"}\n{"text":"hay"}\n');
    expect([...new Sieve('needle').candidates(run)]).to.eql([[21, 38]]);
  });
});
