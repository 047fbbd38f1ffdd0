import { expect } from 'chai';
import { rescrubLarge, scrubLarge } from '../../../core/vault/large.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import { MIB } from '../../../shared/limits.ts';
import { MASK, Scrubber } from '../../../shared/scrub/scrubber.ts';
import { sha256 } from '../../support.ts';

const SECRET = 'made-up-sécret-123';
const scrubber = new Scrubber({ values: [SECRET], credentials: [] });

describe('scrubbing large values in the core', () => {
  const across = (filler) => `${filler.repeat(MIB - 7)}${SECRET}😀 ghp_${'a'.repeat(36)} ${filler.repeat(99)}`;
  const VALUES = {
    'a secret across two parts of a text': across('-'),
    'the same in UTF-8': Buffer.from(across('-')),
    'the same in other bytes': Buffer.concat([Buffer.from([0xff]), Buffer.from(across('-'))]),
    'characters across two parts': [`a${'😀'.repeat(MIB / 2 + 9)}`, Buffer.from(`a${'😀'.repeat(MIB / 4 + 9)}`)],
    'many small values': Array.from({ length: 5000 }, (_, n) => ({ n, [SECRET]: [SECRET, undefined], f() {} })),
    'long keys, headers and dates': { [SECRET.repeat(2000)]: new Date(0), Authorization: ['Bearer opensesame'] },
  };
  for (const [name, value] of Object.entries(VALUES)) {
    it(`writes what the plain writer does: ${name}`, async () => {
      const { result, masks } = scrubber.counting(() => new JsonWriter(scrubber).write(value));
      const { json, ...rest } = await scrubLarge(value, 10 * MIB, () => scrubber);
      expect(rest).to.eql({ bytes: Buffer.byteLength(result), sha256: sha256(result), masks });
      expect(sha256(json)).to.equal(rest.sha256);
    });
  }

  it('hides a long secret in a text that is searched in a process of its own', async () => {
    const long = Array.from({ length: 400 }, (_, line) => sha256(String(line))).join(' ');
    const wide = new Scrubber([long]);
    const clean = `a${'😀"'.repeat(MIB)}`;
    const value = [clean, `${clean}${encodeURIComponent(long)} end`];
    const expected = sha256(JSON.stringify([clean, `${clean}${MASK} end`]));
    const written = await Promise.all([
      scrubLarge(value, 20 * MIB, () => wide),
      rescrubLarge(Buffer.from(JSON.stringify(value)), () => wide),
    ]);
    for (const { json, masks } of written) expect([sha256(json), masks]).to.eql([expected, 1]);
  });

  it('keeps only size and hash past the limit, and rejects a value that holds itself', async () => {
    expect(await scrubLarge('abc', 4, () => scrubber)).to.eql({
      json: undefined,
      bytes: 5,
      sha256: sha256('"abc"'),
      masks: 0,
    });
    const loop = [];
    loop.push(loop);
    expect(await scrubLarge(loop, MIB, () => scrubber).catch(String)).to.include('nested');
  });

  it('hides a secret that is added while it works', async () => {
    let current = new Scrubber([]);
    const value = [SECRET, 'x'.repeat(100_000)];
    const working = [
      scrubLarge(value, MIB, () => current),
      rescrubLarge(Buffer.from(JSON.stringify(value)), () => current),
    ];
    current = scrubber;
    for (const { json } of await Promise.all(working)) expect(JSON.parse(String(json))[0]).to.equal(MASK);
  });
});
