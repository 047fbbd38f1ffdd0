import { execFileSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { SEED_FILE } from '../../../shared/seed.ts';
import { folders } from '../../support.ts';
import { BOXLOG } from './rig.ts';

describe('the seed of a lasting home', () => {
  const folder = folders();
  const file = (text, executable = false) => ({ base64: Buffer.from(text).toString('base64'), executable });

  /** Starts an agent that does nothing, and so needs no broker. */
  function start(home, seed) {
    writeFileSync(join(home, SEED_FILE), JSON.stringify(seed));
    const env = { PATH: process.env.PATH, HOME: home, BOX_SOCKET: join(home, 'unused.sock') };
    execFileSync(process.execPath, [BOXLOG, 'agent', 'claude', '--', 'true', '--version'], { env, stdio: 'pipe' });
  }

  it('passes on a change of mode alone, and keeps what the task wrote', () => {
    const home = folder();
    const hook = join(home, 'hooks/check');
    const isExecutable = () => (statSync(hook).mode & 0o100) !== 0;
    start(home, { 'hooks/check': file('outside') });
    writeFileSync(hook, 'inside');
    start(home, { 'hooks/check': file('outside', true) });
    expect(isExecutable()).to.equal(true);
    start(home, { 'hooks/check': file('outside') });
    expect(isExecutable()).to.equal(false);
    expect(readFileSync(hook, 'utf8')).to.equal('inside');
  });

  it('follows a file that becomes a folder, and a file again', () => {
    const home = folder();
    start(home, { 'rules/style': file('one') });
    start(home, { 'rules/style/more/a.md': file('two') });
    expect(readFileSync(join(home, 'rules/style/more/a.md'), 'utf8')).to.equal('two');
    start(home, { 'rules/style': file('three') });
    expect(readFileSync(join(home, 'rules/style'), 'utf8')).to.equal('three');
  });
});
