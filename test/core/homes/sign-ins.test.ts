import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { expect } from 'chai';
import { layoutOf } from '../../../core/files/layout.ts';
import { loadHome } from '../../../core/homes/load.ts';
import { exchangeSignIns, shareSignIns } from '../../../core/homes/sign-ins.ts';
import { withStore } from '../../../core/homes/store.ts';
import { folders } from '../../support.ts';
import { put } from '../sandbox/rig.ts';

describe("a running task's sign-in", () => {
  const folder = folders();

  it("adds nothing to a newer one of Codex's when it is stored late", () => {
    const root = fs.realpathSync(folder());
    const [layout, store] = [layoutOf(`${root}/tasks`, 't'), `${root}/homes/me/codex`];
    fs.mkdirSync(layout.home, { recursive: true });
    loadHome(layout, { store, limit: { bytes: 1000, files: 10 } });
    put(layout.home, { '.codex/auth.json': '{"tokens":{"refresh_token":"old"}}' });
    put(store, { '.codex/auth.json': '{"OPENAI_API_KEY":"made-up"}' });
    exchangeSignIns(layout, store, true);
    expect(fs.readFileSync(`${store}/.codex/auth.json`, 'utf8')).to.equal('{"OPENAI_API_KEY":"made-up"}');
  });

  it('waits for the next turn, and holds no thread, while its home is busy', () => {
    const root = fs.realpathSync(folder());
    const [layout, store] = [layoutOf(`${root}/tasks`, 't'), `${root}/homes/me/codex`];
    const [own, stored] = [layout.home, store].map((home) => `${home}/.codex/auth.json`);
    fs.mkdirSync(layout.home, { recursive: true });
    loadHome(layout, { store, limit: { bytes: 1000, files: 10 } });
    fs.mkdirSync(dirname(own));
    fs.writeFileSync(own, '{"refresh_token":"new"}');
    withStore(store, () => shareSignIns(layout, store));
    expect(fs.existsSync(stored)).to.equal(false);
    shareSignIns(layout, store);
    expect(fs.readFileSync(stored, 'utf8')).to.equal('{"refresh_token":"new"}');
  });
});
