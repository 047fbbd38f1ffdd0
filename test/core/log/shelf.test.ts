import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import { Shelf } from '../../../core/log/shelf.ts';
import { seeded } from '../../../scripts/torture/random.ts';

const rules = { isBusy: ({ n }) => n % 97 === 0, labelsOf: ({ n }) => [n % 2 ? 'odd' : 'even'] };

describe('a shelf', () => {
  it('answers as a map does, through any run of changes, packing and snapshots', () => {
    const random = seeded(1);
    const map = new Map<string, { n: number }>();
    let shelf = new Shelf<{ n: number }>(rules);
    for (let round = 0; round < 20_000; round++) {
      const key = `key ${random(1500)}`;
      expect(shelf.peek(key)).to.eql(map.get(key));
      (shelf.edit(key) ?? shelf.add(key, { n: 0 })).n = round;
      map.set(key, { n: round });
      if (random(500) === 0) shelf.tidy();
      if (random(2000) === 0) shelf = new Shelf(rules, deserialize(serialize(shelf.save())));
    }
    shelf.tidy();
    const odd = [...map].filter(([, { n }]) => n % 2);
    expect([...shelf]).to.eql([...map]);
    expect([...shelf.entries((label) => label === 'odd', 'newest')]).to.eql(odd.reverse());
    expect(Object.fromEntries(shelf.counts())).to.eql({ odd: odd.length, even: map.size - odd.length });
  });

  it('shows a change in a value that was got before it was packed, or while it was', () => {
    const shelf = new Shelf<{ n: number }>({});
    for (let n = 0; n < 5000; n++) shelf.add(`${n}`, { n });
    const early = shelf.get('1');
    shelf.tidy();
    const late = shelf.get('2');
    expect([...shelf.values()]).to.have.length(5000);
    for (const key of ['1', '2']) shelf.edit(key).n = -1;
    expect([early, late]).to.eql([{ n: -1 }, { n: -1 }]);
  });

  it('takes a few bytes for each value once it is tidied', () => {
    const shelf = new Shelf({});
    for (let n = 0; n < 20_000; n++)
      shelf.add(`task ${n}`, { state: 'done', createdAt: '2026-01-01T00:00:00.000Z', n });
    shelf.tidy();
    expect(serialize(shelf.save()).length / 20_000).to.be.below(40);
  });
});
