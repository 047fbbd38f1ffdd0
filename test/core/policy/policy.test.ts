import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Policy } from '../../../core/policy/policy.ts';
import { boxes, folders, until } from '../../support.ts';
import { modelRig, PRICES } from '../metering/rig.ts';

describe('policy.json', () => {
  const folder = folders();
  const { make } = boxes();
  const rig = modelRig();

  function read(content) {
    const path = join(folder(), 'policy.json');
    if (content !== undefined) writeFileSync(path, content);
    return new Policy(path).current;
  }

  it('is optional, and may have a byte order mark and CRLF', () => {
    expect(read()).to.deep.equal(read('{}')).and.deep.include({ prices: {} });
    const text = JSON.stringify({ prices: PRICES }, null, 2).replaceAll('\n', '\r\n');
    expect(read(`\ufeff${text}\r\n`)).to.deep.equal({ ...read(), prices: PRICES });
  });

  it('names what is wrong with it', () => {
    const price = (fields) => JSON.stringify({ prices: { m: { input: 1, output: 2, ...fields } } });
    for (const [content, cause] of [
      [price({ input: '1' }), '"prices.m.input" must be a number'],
      [price({ output: -1 }), '"prices.m.output" must be at least 0'],
      [price({ output: undefined }), '"prices.m.output" is missing'],
      [price({ cache_read: 1 }), 'unknown field: cache_read'],
      ['{"Prices": {}}', 'unknown field: Prices'],
      ['{"prices": {},}', 'not valid JSON'],
      ['', 'empty'],
      [Buffer.from('\ufeff{}', 'utf16le'), 'UTF-8'],
    ]) {
      expect(() => read(content)).to.throw(cause);
    }
  });

  it('is not taken for absent when it is a link that leads nowhere', () => {
    const path = join(folder(), 'policy.json');
    symlinkSync('gone.json', path);
    expect(() => new Policy(path)).to.throw('a link that leads to no file');
  });

  it('stops a boot if it is bad', async () => {
    const box = make();
    writeFileSync(join(box.home, 'policy.json'), '{"prices": []}');
    expect(await box.start().catch(({ message }) => message)).to.match(/policy\.json.*"prices" must be an object/);
  });

  it('counts once it is edited, and the last good one stays after a bad edit', async () => {
    const { box, shared } = rig;
    const path = join(box.home, 'policy.json');
    const cost = () => shared.ask().then(async () => (await shared.latest()).cost);
    const notes = async () => (await box.events({ type: 'note' })).filter(({ track }) => track === 'settings');
    const prices = { mock: { input: 10, output: 0, cacheRead: 0 } };
    writeFileSync(path, JSON.stringify({ prices }));
    expect((await until('the note', async () => (await notes())[0])).data).to.deep.equal({ policy: { prices } });
    expect(await cost()).to.include({ cents: 1 });

    writeFileSync(path, '{"prices": 5}');
    await until('the warning', () => box.output.includes('"prices" must be an object'));
    expect(await cost()).to.include({ cents: 1 });

    rmSync(path);
    await until('the second note', async () => (await notes())[1]);
    expect(await cost()).to.include({ estimated: true });
  });
});
