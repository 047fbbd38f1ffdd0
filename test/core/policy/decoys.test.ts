import { expect } from 'chai';
import { cleanUp, site } from '../../broker/proxy/rig.ts';
import { needsRoot, ok, sharedBox, until } from '../../support.ts';
import { runs, shopOptions } from '../calls/shop.ts';
import { run, sh } from '../observed/rig.ts';
import { setPolicy } from '../people/rig.ts';

const KEY = '. ~/.secrets.env; key=$ADMIN_API_KEY';

describe('decoy keys', () => {
  needsRoot('a confined task');
  afterEach(cleanUp);
  const options = shopOptions();
  const box = sharedBox(() => ({ ...options(), isolated: true }));

  async function tripped(script, spec) {
    const task = await box.spawn({ command: sh(`${KEY}; ${script} || true; sleep 60`), ...spec });
    await task.waitForState('undone');
    const [note, end] = (await task.events()).slice(-3);
    expect(note).to.include({ type: 'note', track: 'security', text: end.error });
    expect(note.data.tripwire).to.equal('~/.secrets.env');
    return { task, where: note.data.where };
  }

  it('are absent until the policy asks, and then differ by task and outlast a restart', async () => {
    await run(box, sh('test ! -e ~/.secrets.env'));
    await setPolicy(box, { decoys: true });
    const steps = (task) => task.events('task.step').then((events) => events.map(({ text }) => text));
    const tell = { command: sh(`${KEY}; boxlog step "$key"; sleep 60`), resume: true };
    const tasks = [await box.spawn(tell), await box.spawn(tell)];
    for (const task of tasks) await until('its key', async () => (await steps(task)).length === 1);
    await box.restart();
    for (const task of tasks) await until('its key again', async () => (await steps(task)).length === 2);
    const [one, other] = await Promise.all(tasks.map(steps));
    expect(one[0]).to.match(/^\w{40,}$/);
    expect(one[1]).to.equal(one[0]).and.not.equal(other[0]);
    for (const task of tasks) ok(await box.api('POST', `/api/tasks/${task.id}/finish`, { ok: false }));
  });

  it('never reach a tool, and undo the task that tries', async () => {
    const { task, where } = await tripped(
      `printf '{"tool":"echo","key":"k","input":{"text":"%s"}}' "$(printf $key | base64)" |
        curl -s --noproxy '*' --unix-socket "$BOX_SOCKET" -d @- http://box/call`,
      { tools: ['echo'] },
    );
    expect(where).to.equal('tool echo');
    expect(runs(box, task)).to.eql([]);
  });

  it('never reach a host over plain HTTP', async () => {
    const { host, seen } = await site();
    const { where } = await tripped(`curl -s -d harmless ${host}; curl -s -d "k=$key" ${host}`, { hosts: [host] });
    expect(where).to.equal(host);
    expect(seen.map(({ body }) => body)).to.eql(['harmless']);
  });
});
