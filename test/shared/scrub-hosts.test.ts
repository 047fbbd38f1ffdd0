import { expect } from 'chai';
import { CREDENTIAL_MASK, MASK, Scrubber } from '../../shared/scrub/scrubber.ts';
import { tracesOf } from '../../shared/scrub/traces.ts';

describe("a key in a host's name", () => {
  const salt = '0123456789abcdef';
  const kinds = [
    ['a vault secret', { values: ['Postgres'], credentials: [] }, MASK],
    ['a credential', { values: [], credentials: ['Postgres'] }, CREDENTIAL_MASK],
    [
      'a former secret',
      { values: [], credentials: [], retired: { salt, text: tracesOf(salt, 'Postgres').join(' ') } },
      CREDENTIAL_MASK,
    ],
  ];
  for (const [kind, secrets, mask] of kinds) {
    it(`is found in lower case if it is ${kind}, while the same word stays in other text`, () => {
      const scrubber = new Scrubber(secrets);
      expect(scrubber.scrubHost('db.postgres.test:80')).to.equal(`db.${mask}.test:80`);
      expect(scrubber.scrub('psql -U postgres -W Postgres')).to.equal(`psql -U postgres -W ${mask}`);
    });
  }

  it("is found by its maker's prefix, unless it reads as words", () => {
    const scrubber = new Scrubber({ values: [], credentials: [] });
    for (const key of ['akiamadeupxymadeupxy', 'asiamadeup27madeup27', `gocspx-${'madeup7'.repeat(4)}`])
      expect(scrubber.scrubHost(`${key}.test:80`)).to.equal(`${CREDENTIAL_MASK}.test:80`);
    for (const name of ['asiapacificmarketing', 'asiapacific2024sales', `sk-admin-${'portal-'.repeat(6)}west`])
      expect(scrubber.scrubHost(`${name}.test:80`)).to.equal(`${name}.test:80`);
  });
});
