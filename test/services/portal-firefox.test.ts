import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { cleanups, folders, ok } from '../support.ts';
import { signInLink } from './portal-browser.ts';
import { openFirefox } from './portal-firefox.ts';
import { startPortalBox } from './portal-rig.ts';

const PATIENCE_MS = 60_000;

describe('the portal in Firefox', () => {
  const defer = cleanups(afterEach);
  const makeFolder = folders();

  it('signs in, approves an exact number, follows the log and shows each page', async () => {
    const box = await startPortalBox();
    defer(() => box.close());
    const tab = await openFirefox(makeFolder(), defer);
    const shows = async (text) => (await tab.evaluate('document.body.innerText')).includes(text);
    const see = (text) => until(`the text ${text}`, () => shows(text), PATIENCE_MS);
    const go = (fragment) => tab.evaluate(`location.hash = '${fragment}'`);

    const task = await box.spawn({ title: 'Buy a domain', tools: ['example.spend'] });
    const call = '{"tool":"example.spend","key":"a","input":{"cents":450,"on":"x","to":9007199254740993}}';
    await task.post('/call', call);
    await tab.goto(await signInLink(box));
    await see('"to":9007199254740993');
    // A card takes no click until it has stood still for a moment.
    const approve = async () => {
      await tab.evaluate("document.querySelector('article .primary')?.click()");
      return (await task.events('approval.answered'))[0];
    };
    expect(await until('the answer', approve, PATIENCE_MS)).to.include({ approved: true });
    await task.post('/call', call);
    await task.waitForEvent({ type: 'tool.result', ok: true });

    await go('/log');
    await see('approval.answered');
    ok(await task.post('/step', { text: 'Sent while the page follows' }));
    await see('Sent while the page follows');
    for (const [fragment, ...texts] of [
      ['/spend', 'By tool', '$4.50'],
      ['/tasks', 'Undone', 'Buy a domain'],
      [`/tasks/${task.id}`, 'Raise quota', 'Sent while the page follows'],
    ]) {
      await go(fragment);
      for (const text of texts) await see(text);
      expect(await tab.evaluate('document.documentElement.scrollWidth <= innerWidth'), fragment).to.equal(true);
    }
    expect(tab.faults).to.eql([]);
  });
});
