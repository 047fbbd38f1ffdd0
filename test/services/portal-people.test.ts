import { expect } from 'chai';
import { addPerson } from '../core/people/rig.ts';
import { ok } from '../support.ts';
import { usePortal } from './portal-rig.ts';

describe("the portal under a person's sign-in", () => {
  const rig = usePortal();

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
    expect(refused).to.eql([]);
  });

  it('tells a viewer why an action is refused, and why the charts are missing', async () => {
    await signIn('viewer');
    await rig.see('Events a second');
    await rig.click('Pause all');
    await rig.see('This takes the role approver');
    await rig.page.route('**/api/history', (route) => route.fulfill({ status: 503, json: { error: 'Busy.' } }));
    await rig.see('The charts could not be read. Busy.');
  });
});
