import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { addPerson } from '../core/people/rig.ts';
import { ok } from '../support.ts';
import { usePortal } from './portal-rig.ts';

describe("the portal under a person's sign-in", () => {
  const rig = usePortal({ shared: true });

  /** Returns the addresses of the requests that are refused from then on. */
  async function signIn(role) {
    const refused = [];
    rig.page.on('response', (response) => response.status() >= 400 && refused.push(response.url()));
    const person = await addPerson(rig.box, role, [role]);
    await rig.page.goto(ok(await person('POST', '/api/links', {})).url);
    return { person, refused };
  }

  it('shows a launcher their own tasks, and no figures about the whole box', async () => {
    await rig.box.spawn({ title: 'Not theirs' });
    const { person, refused } = await signIn('launcher');
    const { id } = ok(await person('POST', '/api/tasks', { title: 'Their own' }));
    await rig.see('only your own are shown');
    await rig.see('Their own');
    expect(await rig.page.locator('main').innerText()).not.to.match(/Not theirs|Refusals|scrubbed/);
    for (const page of [`/tasks/${id}`, '/tasks', '/log']) {
      await rig.go(page);
      await rig.see('Their own');
    }
    await rig.go('/spend');
    await rig.see('Nothing was spent');
    expect(refused).to.eql([]);
  });

  const buttons = () => rig.page.locator('.sidebar .danger, main button').allInnerTexts();
  const expectButtons = (names) =>
    until(`the buttons ${names}`, async () =>
      isDeepStrictEqual(
        (await buttons()).map((name) => name.trim()),
        names,
      ),
    );

  it('lets an approver answer and pause, but not resume', async () => {
    const task = await rig.box.spawn();
    await task.post('/ask', { key: 'k', question: 'May I?' });
    await signIn('approver');
    await expectButtons(['Pause all', 'Deny', 'Approve']);
    await rig.click('Approve');
    expect(await task.waitForEvent({ type: 'approval.answered' })).to.include({ by: 'approver' });
    await rig.click('Pause all');
    await rig.see('approver turned it on');
    await expectButtons(['Pause all']);
    ok(await rig.box.api('POST', '/api/resume'));
  });

  it('offers a viewer no control, and says why the charts are missing', async () => {
    await (await rig.box.spawn()).post('/ask', { key: 'k', question: 'May I?' });
    await signIn('viewer');
    await rig.see('An approver can answer this');
    await rig.see('Events a second');
    expect(await buttons()).to.eql([]);
    await rig.page.route('**/api/history', (route) => route.fulfill({ status: 503, json: { error: 'Busy.' } }));
    await rig.see('The charts could not be read. Busy.');
  });
});
