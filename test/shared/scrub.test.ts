import { expect } from 'chai';
import fc from 'fast-check';
import { endsLikeSecret } from '../../shared/scrub/names.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import { HIDDEN } from '../support.ts';

const scrub = (text, ...secrets) => new Scrubber(secrets).scrub(text);
const bytes = (text) => Buffer.from(text);
const inJson = (text) => JSON.stringify(text).slice(1, -1);
const percentAll = (text) => bytes(text).toString('hex').replace(/../g, '%$&');
const unicodeAll = (text) =>
  text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Forms that hold the secret and nothing else, so nothing of them may be left. */
const FORMS = {
  plain: (secret) => secret,
  base64: (secret) => bytes(secret).toString('base64'),
  base64url: (secret) => bytes(secret).toString('base64url'),
  hex: (secret) => bytes(secret).toString('hex'),
  'upper-case hex': (secret) => bytes(secret).toString('hex').toUpperCase(),
  'a URI component': encodeURIComponent,
  'a URI': encodeURI,
  'a form field': (secret) => new URLSearchParams({ a: secret }).toString().slice(2),
  'percent for every byte': percentAll,
  'percent for every other character': (secret) =>
    [...secret].map((char, at) => (at % 2 ? encodeURI(char) : percentAll(char))).join(''),
  'percent twice': (secret) => encodeURIComponent(encodeURIComponent(secret)),
  'base64 in a URL': (secret) => encodeURIComponent(bytes(secret).toString('base64')),
  JSON: inJson,
  'JSON with escaped slashes': (secret) => inJson(secret).replaceAll('/', '\\/'),
  'JSON twice': (secret) => inJson(inJson(secret)),
  'JSON as \\u': unicodeAll,
  'JSON as \\u, twice': (secret) => unicodeAll(unicodeAll(secret)),
  'JSON in a URL': (secret) => encodeURIComponent(inJson(secret)),
};

const SECRETS = ['sk-live-4f9a1c77', 'p@ss w/"rd"\\n+1?~', 'pässwörd-密码-🔑🔑', '100%41 of\tit', '12345678'];
const seeded = { seed: 2, numRuns: 300 };
const word = (alphabet, minLength, maxLength) =>
  fc.string({ unit: fc.constantFrom(...alphabet), minLength, maxLength });
const anySecret = word('abcXYZ019+/=%\\"\'&-_.é密🔑 nu', 8, 40).filter((secret) => secret === secret.trim());

describe('the scrubber', () => {
  it('knows a secret by the end of its name, in any case', () => {
    const names = ['A_KEY', 'token', 'AppSecret', 'DB_PASSWORD', 'AWS_ACCESS', 'KEY_ID', 'ATLASSIAN_SITE', 'KEYS'];
    expect(names.filter(endsLikeSecret)).to.eql(names.slice(0, 5));
  });

  for (const [name, encode] of Object.entries(FORMS)) {
    it(`hides a secret as ${name}`, () => {
      const check = (secret) => void expect(scrub(`<${encode(secret)}>`, secret), secret).to.equal(`<${HIDDEN}>`);
      SECRETS.forEach(check);
      fc.assert(fc.property(anySecret, check), seeded);
    });
  }

  it('hides base64 at any alignment, leaving at most the characters shared with its neighbours', () => {
    const around = fc.uint8Array({ maxLength: 7 });
    const property = fc.property(
      anySecret,
      around,
      around,
      fc.constantFrom('base64', 'base64url'),
      (secret, before, after, form) => {
        const [head, tail, ...more] = scrub(Buffer.concat([before, bytes(secret), after]).toString(form), secret).split(
          HIDDEN,
        );
        expect(more).to.eql([]);
        expect(head.length).to.be.at.most(Math.ceil((before.length * 4) / 3));
        expect(tail.replaceAll('=', '').length).to.be.at.most(Math.ceil((after.length * 4) / 3) + 1);
      },
    );
    fc.assert(property, seeded);
  });

  it('hides base64 that was broken into lines', () => {
    const secret = 'k'.repeat(30) + '0123456789'.repeat(9);
    expect(scrub(bytes(secret).toString('base64').replace(/.{76}/g, '$&\n'), secret)).to.equal(HIDDEN);
  });

  it("hides each body line of a multi-line secret, and not a PEM's armour", () => {
    const pem = '-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\nab==\n-----END KEY-----';
    expect(scrub(pem, pem)).to.equal(HIDDEN);
    expect(scrub('-----BEGIN KEY----- hkiG9w0BAQEFAASC ab==', pem)).to.equal(`-----BEGIN KEY----- ${HIDDEN} ab==`);
  });

  it('counts characters, and leaves a value of under 8 in every form', () => {
    for (const short of ['1234567', '🔑🔑🔑🔑']) {
      for (const encode of Object.values(FORMS)) expect(scrub(encode(short), short)).to.equal(encode(short));
    }
  });

  it('hides exactly what a plain search finds, however secrets overlap or nest', () => {
    const secrets = fc.array(word('xy', 8, 12), { minLength: 1, maxLength: 30 });
    const property = fc.property(secrets, word('xy', 40, 200), (all, text) => {
      const covered = (at) =>
        all.some((secret) => [...secret].some((_, back) => back <= at && text.startsWith(secret, at - back)));
      const expected = [...text].map((char, at) => (covered(at) ? '#' : char)).join('');
      expect(
        scrub(text, ...all)
          .replaceAll(HIDDEN, '#')
          .replace(/#+/g, '#'),
      ).to.equal(expected.replace(/#+/g, '#'));
    });
    fc.assert(property, seeded);
  });

  it('leaves every prefix and suffix, which a task could otherwise grow into the secret', () => {
    const property = fc.property(word('abcdefXYZ0123-_', 9, 40), (secret) => {
      const scrubber = new Scrubber([secret]);
      for (let cut = 1; cut < secret.length; cut++) {
        for (const part of [secret.slice(0, cut), secret.slice(cut)]) {
          for (const form of [part, FORMS.hex(part), percentAll(part)]) expect(scrubber.scrub(form)).to.equal(form);
        }
      }
    });
    fc.assert(property, { ...seeded, numRuns: 50 });
  });

  it('hides a secret whatever stands beside it, half an escape included', () => {
    const noise = word('\\%u0a4"\n', 0, 6);
    const property = fc.property(anySecret, noise, noise, (secret, before, after) => {
      expect(scrub(before + secret + after, secret)).not.to.include(secret);
    });
    fc.assert(property, seeded);
  });

  it('scrubs before it cuts', () => {
    expect(new Scrubber([SECRETS[0]]).scrubAndCut(`key ${SECRETS[0]}`, 12)).to.equal('key [a vaul…');
  });
});
