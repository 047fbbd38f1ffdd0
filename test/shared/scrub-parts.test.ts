import { expect } from 'chai';
import fc from 'fast-check';
import { parseJson } from '../../shared/json/parse.ts';
import { rescrub } from '../../shared/json/rescrub.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { Automaton } from '../../shared/scrub/automaton.ts';
import { fingerprintsOf } from '../../shared/scrub/fingerprints.ts';
import { isSecretName, urlPasswordsIn } from '../../shared/scrub/names.ts';
import { CREDENTIAL_MASK, MASK, Scrubber } from '../../shared/scrub/scrubber.ts';
import { sha256 } from '../support.ts';

const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom('x', 'y'), minLength, maxLength });

describe('which values are secrets', () => {
  it('goes by the words of a name', () => {
    const secret = ['DB_PASS', 'GITHUB_PAT', 'SECRET_KEY_BASE', 'api_key_2', 'SENTRY_DSN', 'WEBHOOK_URL', 'MYTOKEN'];
    const plain = ['BYPASS_MODE', 'PATH', 'KEYBOARD', 'COMPASS', 'ATLASSIAN_SITE'];
    expect([...secret, ...plain].filter(isSecretName)).to.eql(secret);
  });

  it("takes a URL's password, and knows one that would match ordinary text", () => {
    const read = (url) => urlPasswordsIn(url).map(({ spellings, isCommon }) => [...spellings, isCommon]);
    expect(read('jdbc:mysql://app:elm%2Fstone-7@a:1,b:2/main')).to.eql([['elm%2Fstone-7', 'elm/stone-7', false]]);
    expect(read('redis://:p@ss/w#rd1@cache')).to.deep.include(['p@ss/w#rd1', false]);
    expect(read('https://bot:long-enough@host/@scope')).to.deep.include(['long-enough', false]);
    for (const url of ['x://app:short@db', 'postgres://app:postgres@db', 'x://longusername:longusername@db']) {
      expect(read(url)[0].at(-1), url).to.equal(true);
    }
    expect(read('https://host:8443/to/ada@example.com')).to.eql([]);
  });
});

describe('fingerprints', () => {
  const token = sha256('a token');
  const secrets = { values: [], fingerprints: fingerprintsOf(token) };
  const scrubber = new Scrubber(structuredClone(secrets));

  it('hide every form of a token, and no near miss', () => {
    const bytes = Buffer.from(token);
    const forms = [
      token,
      bytes.toString('base64'),
      bytes.toString('hex').toUpperCase(),
      bytes.toString('hex').replace(/../g, '%$&'),
    ];
    for (const form of forms) expect(scrubber.scrub(`<${form}>`)).to.equal(`<${MASK}>`);
    expect(scrubber.scrub(Buffer.from(`a${token}`).toString('base64'))).to.match(/^..\[a vault key\].?=*$/);
    expect(scrubber.scrub(`${token.slice(0, -1)}x`)).to.equal(`${token.slice(0, -1)}x`);
  });

  it('are the same for all that follows the first quarter, but for their hashes', () => {
    const shown = (each) => fingerprintsOf(each).map(({ text }) => text);
    expect(new Set(shown(token))).to.eql(new Set(shown(token.slice(0, 16) + sha256('other').slice(16))));
  });
});

describe('texts that are made to be slow', () => {
  it('go to an automaton, which finds what a plain search does', () => {
    const property = fc.property(fc.array(word(1, 8), { maxLength: 12 }), word(0, 80), (strings, text) => {
      const found = [];
      new Automaton(strings).find(text, (start, end) => found.push([start, end]));
      const expected = [...text].flatMap((_, at) => {
        const lengths = strings.filter((each) => text.endsWith(each, at + 1)).map(({ length }) => length);
        return lengths.length > 0 ? [[at + 1 - Math.max(...lengths), at + 1]] : [];
      });
      expect(found).to.eql(expected);
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
  });

  it('are scrubbed like any other', () => {
    const run = 'a'.repeat(1e6);
    const scrubber = new Scrubber([`b${run.slice(-20_000)}`, 'other-secret']);
    const hex = Buffer.from('other-secret').toString('hex').toUpperCase();
    expect(scrubber.scrub(`${run}b${run} ${hex}`)).to.equal(`${run}${MASK}${run.slice(20_000)} ${MASK}`);
  });
});

describe('a scrubber that is built on an earlier one', () => {
  it("takes over the vault's values, and never another task's", () => {
    const first = new Scrubber({ values: ['first-secret-that-is-long'], credentials: ['of-one-task-only'] });
    const next = new Scrubber(
      { values: ['first-secret-that-is-long', 'shortest'], credentials: ['of-another-task'] },
      first,
    );
    const text = 'first-secret-that-is-long shortest of-one-task-only of-another-task';
    expect(next.scrub(text)).to.equal(`${MASK} ${MASK} of-one-task-only ${CREDENTIAL_MASK}`);
    expect(first.scrub('of-another-task')).to.equal('of-another-task');
  });
});

describe('writing bytes', () => {
  const write = (value) =>
    JSON.parse(new JsonWriter(new Scrubber({ values: ['pässwörd-1'], credentials: [] })).write(value));

  it('gives text if they are UTF-8, else base64', () => {
    const text = new TextEncoder().encode('a pässwörd-1');
    expect(write([Buffer.from(text), text, text.buffer, text.subarray(0, 1)])).to.eql([
      ...Array(3).fill(`a ${MASK}`),
      'a',
    ]);
    expect(write(Buffer.from([0xff, 0, 1]))).to.equal('/wAB');
  });

  it('hides what stands between bytes that are not text', () => {
    for (const [secret, mask] of [
      ['pässwörd-1', MASK],
      [`ghp_${'a'.repeat(36)}`, CREDENTIAL_MASK],
    ]) {
      for (const lead of [[0xff], [0xe2, 0x82], [0xff, 0xc3, 0xa9]]) {
        const [before, after] = write(Buffer.from([...lead, ...Buffer.from(secret), 0xff])).split(mask);
        expect(before.length).to.be.within(1, 4);
        expect(after.replaceAll('=', '').length).to.be.within(1, 2);
      }
    }
  });
});

describe('scrubbing written JSON again', () => {
  it('gives what writing the value would, with numbers exact and no key lost', () => {
    const scrubber = new Scrubber(['secret-one', 'secret-two', '48213377']);
    const json = '{"secret-one":{"secret-two":"\\"secret-one{"},"secret-two":[48213377,9007199254740993,-1.0,true]}';
    expect(rescrub(json, scrubber)).to.equal(new JsonWriter(scrubber).write(parseJson(json)));
  });
});
