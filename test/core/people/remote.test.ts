import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { boxes, freePort, logPath, ok } from '../../support.ts';
import { BOXLOG, children } from '../clients/cli/child.ts';
import { addPerson, onTcp, urlOf } from './rig.ts';

describe('the command line with BOX_URL', () => {
  const { start } = boxes();
  const programs = children();

  /** Runs on a machine that has a box of its own, in `home`. */
  function remotely({ home }, variables, ...args) {
    const env = { PATH: process.env.PATH, BOX_HOME: home, ...variables };
    const run = programs.start(home, [process.execPath, BOXLOG, ...args], { env });
    run.child.stdin.on('error', () => {}).end('a-new-value-0123456789');
    return run.ended;
  }

  it("changes that box's vault, and never this machine's", async () => {
    const [here, there] = await Promise.all([start({ vault: { OLD_KEY: 'here-0123456789' } }), start(await onTcp())]);
    const { token } = await addPerson(there, 'ada', ['admin']);
    const before = readFileSync(join(here.home, 'vault.env'), 'utf8');

    const set = await remotely(here, { BOX_URL: await urlOf(there), BOX_TOKEN: token }, 'vault', 'set', 'NEW_KEY');
    expect(set.code, set.stderr).to.equal(0);
    expect(ok(await there.api('GET', '/api/vault'))).to.deep.equal([{ name: 'NEW_KEY' }]);

    const down = { BOX_URL: `http://127.0.0.1:${await freePort()}`, BOX_TOKEN: token };
    for (const args of [['set', 'NEW_KEY'], ['rm', 'OLD_KEY'], ['list']]) {
      const { code, stdout, stderr } = await remotely(here, down, 'vault', ...args);
      expect([code, stdout], args[0]).to.deep.equal([1, '']);
      expect(stderr).to.include('No core answers');
    }
    expect(readFileSync(join(here.home, 'vault.env'), 'utf8')).to.equal(before);
  });

  it("does not pass this machine's log off as that box's", async () => {
    const here = await start();
    ok(await here.api('POST', '/api/notes', { track: 'test', data: 1 }));
    const variables = { BOX_URL: `http://127.0.0.1:${await freePort()}` };
    const copy = join(here.home, 'copy.jsonl');

    for (const args of [['verify'], ['head'], ['backup', copy]]) {
      const { code, stdout, stderr } = await remotely(here, variables, ...args);
      expect([code, stdout], args[0]).to.deep.equal([1, '']);
      expect(stderr).to.include('BOX_URL does not reach');
    }
    expect(existsSync(copy)).to.equal(false);
    expect((await remotely(here, variables, 'verify', logPath(here))).stdout).to.match(/^OK/);
  });
});
