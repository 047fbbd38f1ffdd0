import { expect } from 'chai';
import fc from 'fast-check';
import { parseInSlices } from '../../../core/system/json/parse-in-slices.ts';
import { parseMembers, pickMembers, skimMembers } from '../../../core/system/json/skim.ts';
import { failureOf } from '../log/rig.ts';

const SEEDED = { seed: 13, numRuns: 3000 };
const name = fc.oneof(fc.constantFrom('__proto__', '0', '7', 'a,"\\', ''), fc.string({ maxLength: 2 }));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.jsonValue({ maxDepth: 0 }),
    fc.array(tie('value')),
    fc.dictionary(name, tie('value')),
  ),
}));
const json = value.map((made) => JSON.stringify(made));
/** JSON with a few characters put in or taken out, which mostly is JSON no longer. */
const dented = fc
  .tuple(json, fc.nat(), fc.nat(2), fc.constantFrom(...',:[]{}"\\ 0-.eu\t\u0001', ''))
  .map(
    ([text, at, drop, put]) =>
      text.slice(0, at % (text.length + 1)) + put + text.slice((at % (text.length + 1)) + drop),
  );

function attempt(work) {
  try {
    return JSON.stringify(work());
  } catch (error) {
    expect(error).to.be.instanceOf(SyntaxError);
    return 'invalid';
  }
}

describe('parsing JSON in slices', () => {
  it('agrees with JSON.parse on what is valid and what it holds, wherever it cuts', () =>
    fc.assert(
      fc.asyncProperty(fc.oneof(json, dented), fc.nat(20), async (text, sliceBytes) => {
        const bytes = Buffer.from(text);
        const parsed = await parseInSlices(bytes, { sliceBytes }).then(JSON.stringify, (error) =>
          attempt(() => {
            throw error;
          }),
        );
        expect(parsed).to.equal(attempt(() => JSON.parse(bytes.toString())));
      }),
      SEEDED,
    ));

  it('refuses too many parts, and too deep a nesting', async () => {
    const bytes = Buffer.from('[{"a":[]},"{[:"]');
    expect(await parseInSlices(bytes, { parts: 4, depth: 3 })).to.eql([{ a: [] }, '{[:']);
    expect(await failureOf(parseInSlices(bytes, { parts: 3 }))).to.match(/more than 3 objects/);
    expect(await failureOf(parseInSlices(bytes, { depth: 2 }))).to.match(/too deep/);
  });
});

describe('skimming JSON', () => {
  it('takes exactly the members that JSON.parse takes', () =>
    fc.assert(
      fc.property(fc.oneof(json, dented), (text) => {
        const members = Buffer.from(`"a":${text}`);
        const isWhole = attempt(() => skimMembers(members, 0, 100, () => {}) === members.length) === 'true';
        expect(isWhole).to.equal(attempt(() => JSON.parse(`{${members}}`)) !== 'invalid');
      }),
      SEEDED,
    ));

  it('picks members of the outermost object only', () => {
    const line = Buffer.from(JSON.stringify({ data: { key: 'inner', pad: 'x'.repeat(9000) }, key: 'é"', n: 1 }));
    expect(parseMembers(line, ['key', 'missing'])).to.eql({ key: 'é"' });
    for (const other of ['{ }', '[{"key":1}]', '"key"']) expect(pickMembers(Buffer.from(other), ['key'])).to.eql({});
  });
});

describe('skimming a long string', () => {
  it('treats each byte at each place as JSON.parse does', () => {
    for (const filler of ['x', 'é']) {
      for (let byte = 0; byte < 128; byte++) {
        for (let after = 0; after < 9; after++) {
          for (const before of [80, 81, 82, 83]) {
            const text = `{"a":"${filler.repeat(before)}${String.fromCharCode(byte)}${'n'.repeat(after)}"}`;
            const bytes = Buffer.from(text);
            const isWhole = attempt(() => skimMembers(bytes, 1, 9, () => {})) === String(bytes.length - 1);
            expect(isWhole, text).to.equal(attempt(() => JSON.parse(text)) !== 'invalid');
          }
        }
      }
    }
  });
});
