import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { LogFile } from '../../../core/log/log-file.ts';
import { Sieve } from '../../../core/log/search/sieve.ts';
import { cutSketches, extendSketches, narrow } from '../../../core/log/search/sketches.ts';
import { realDisk } from '../../../core/system/disk.ts';
import { findMatch, patternOf } from '../../../shared/match.ts';
import { chained, folders, logPath } from '../../support.ts';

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

describe("a log's sketches", () => {
  const makeFolder = folders();
  const SALT = 7;

  it('rule out most of it for a rare text, never a line that holds it, and nothing once they are in doubt', async () => {
    const home = makeFolder();
    const words = fc.sample(text(6, 12), { seed: 1, numRuns: 60 });
    const events = words.flatMap((word, n) => [
      { type: 'task.step', text: `${word} only${n}here`.toUpperCase() },
      { type: 'task.step', text: 'hay '.repeat(n === 30 ? 200_000 : 9000) },
    ]);
    const bytes = Buffer.from(chained(events));
    writeFileSync(logPath({ home }), bytes);
    const log = LogFile.open(realDisk, logPath({ home }), 'read');
    const file = realDisk.open(join(home, 'sketches'), 'create');
    for (const end of [bytes.indexOf('\n', 1e6) + 1, bytes.length]) await extendSketches(file, SALT, log, end);

    const left = (word: string, salt = SALT) => {
      const sieve = new Sieve(word);
      const ranges = narrow(file, salt, [0, bytes.length], (bits) => sieve.fits(bits));
      return ranges.map((range) => bytes.toString('utf8', ...range)).join('');
    };
    for (const [n, word] of words.entries()) {
      if (findMatch(events[n * 2], patternOf(word))) expect(left(word).includes(`ONLY${n}HERE`), word).to.equal(true);
    }
    expect(left('only5here').length).to.be.within(1, bytes.length / 4);
    expect(Buffer.byteLength(left('only5here', SALT + 1))).to.equal(bytes.length);
    file.write(Buffer.alloc(8192), 0);
    expect(left('only0here').includes('ONLY0HERE')).to.equal(true);
    cutSketches(file, SALT, bytes.indexOf('ONLY31HERE') - 50_000);
    expect(left('absent').includes('ONLY30HERE')).to.equal(true);
  });
});
