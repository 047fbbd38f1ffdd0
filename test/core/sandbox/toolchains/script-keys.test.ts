import * as fs from 'node:fs';
import { expect } from 'chai';
import { ScriptSearch } from '../../../../core/sandbox/toolchains/script-keys.ts';
import { folders } from '../../../support.ts';

describe('the search for scripts with keys', () => {
  const folder = folders();

  it('gives up on a folder with more of them than a start may hold', () => {
    const bin = `${folder()}/bin`;
    const search = () => new ScriptSearch().in(bin, bin, fs.statSync(bin))?.map(({ text }) => text);
    fs.mkdirSync(bin);
    fs.writeFileSync(`${bin}/deploy`, 'API_KEY=f3Kq81zLw0pXe7Tb2 run');
    expect(search()).to.eql(['API_KEY=key-hidden-by-boxlog run']);
    for (let n = 0; n < 1100; n++) fs.linkSync(`${bin}/deploy`, `${bin}/${n}`);
    expect(search()).to.equal(undefined);
  });
});
