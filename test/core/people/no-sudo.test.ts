import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { cleanUp, site } from '../../broker/proxy/rig.ts';
import { folders, needsRoot, ok, sharedBox } from '../../support.ts';
import { BOXLOG } from '../clients/cli/child.ts';
import { addPerson, folderOf, onTcp, setPolicy } from './rig.ts';

const ANN = 4242;

describe('an ordinary user with the launcher role', () => {
  needsRoot('acting as another user');
  afterEach(cleanUp);
  const box = sharedBox(() => onTcp({ isolated: true }));
  const makeFolder = folders();
  let ann: Awaited<ReturnType<typeof addPerson>>;
  before(async function () {
    ann = await addPerson(box, 'ann', ['launcher'], { uid: ANN });
    if (spawnSync(process.execPath, [BOXLOG, '--version'], { uid: ANN, gid: ANN, cwd: '/' }).status === 0) return;
    console.log('    (skipped: other users cannot read this checkout or its Node)');
    this.skip();
  });

  it('runs, diffs, keeps and undoes a task on their own folder with no sudo', async () => {
    // The view that is begun before the start must not count as a second task.
    await setPolicy(box, { launchers: { liveTasks: 1 } });
    const cwd = folderOf(makeFolder(), ANN, { notes: 'old\n' });
    const boxlog = (...args) => {
      const options = { uid: ANN, gid: ANN, cwd, env: { PATH: process.env.PATH, BOX_HOME: box.home } };
      const { status, stdout, stderr } = spawnSync(process.execPath, [BOXLOG, ...args], options);
      expect(status, String(stderr)).to.equal(0);
      return String(stdout);
    };
    expect(boxlog('run', '--folder', '.', '--', 'sh', '-c', 'cat notes; echo new > notes; echo 1 > more')).to.equal(
      'old\n',
    );
    expect(boxlog('diff', 'last')).to.include('-old\n+new\n');
    boxlog('keep', 'last');
    expect(readFileSync(join(cwd, 'notes'), 'utf8')).to.equal('new\n');
    expect(statSync(join(cwd, 'more')).uid).to.equal(ANN);
    boxlog('undo', 'last');
    expect(readFileSync(join(cwd, 'notes'), 'utf8')).to.equal('old\n');
    const named = (await box.events()).filter(({ who, task }) => who && task).map(({ who }) => who);
    expect(named[0]).to.eql({ asked: 'ann' });
    expect(named.slice(1)).to.have.length.above(1);
    for (const who of named.slice(1)) expect(who).to.eql({ by: 'ann' });
  });

  it('reaches a server on this machine only where the policy lists it', async () => {
    const { host } = await site();
    const spec = { title: 't', command: ['curl', '-sf', host], hosts: [host] };
    expect((await ann('POST', '/api/tasks', spec)).status).to.equal(403);
    await setPolicy(box, { launchers: { hosts: [host] } });
    const { id } = ok(await ann('POST', '/api/tasks', spec));
    const end = await box.waitForEvent(({ state }) => state === 'done' || state === 'failed', undefined, id);
    expect(end).to.include({ state: 'done' });
  });
});
