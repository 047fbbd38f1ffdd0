import { rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { MIB } from '../../shared/limits.ts';
import { leaveRoom } from '../core/faults.ts';
import { ok } from '../support.ts';
import { usePortal } from './portal-rig.ts';

describe('the portal on a box in trouble', () => {
  const rig = usePortal({ shared: true });
  const { open, go, click, see } = rig;
  const badge = (text) => rig.page.locator('.sidebar').getByText(text, { exact: true });
  const tasks = [];

  async function ask(spec, question = {}) {
    const task = await rig.box.spawn(spec);
    tasks.push(task);
    await task.post('/ask', { key: 'k', question: 'May I?', ...question });
    await task.waitForState('waiting');
    return task;
  }
  afterEach(async () => {
    ok(await rig.box.api('POST', '/api/resume'));
    for (const task of tasks.splice(0)) await task.finish();
  });

  it('names the lines that went with an archive', async () => {
    const { box } = rig;
    const task = await box.spawn({ title: 'Long ago' });
    await task.finish();
    const { file, last } = ok(await box.api('POST', '/api/archive')).archive;
    await box.stop();
    rmSync(file);
    await box.start();
    ok(await box.api('POST', '/api/notes', { track: 'mine', data: {}, text: 'Still here' }));
    await open('/log');
    await see(`Lines 1-${last} are missing`);
    await see('Still here');
    await go(`/tasks/${task.id}?tab=timeline`);
    await rig.page.getByRole('heading', { name: 'Long ago' }).waitFor();
    await see(`Lines 1-${last} are missing`);
  });

  it('says that writes are refused until one succeeds', async () => {
    const note = () => rig.box.api('POST', '/api/notes', { track: 'mine', data: {} });
    await open();
    const makeRoom = leaveRoom(rig.box, 0);
    try {
      expect((await note()).json.code).to.equal('disk_full');
      await see("The log's disk is full");
      await badge('No writes').waitFor();
    } finally {
      makeRoom();
    }
    ok(await note());
    await badge('Live').waitFor();
    expect(await rig.page.getByRole('alert').count()).to.equal(0);
  });

  it('warns of a disk that fills, before any write is refused', async () => {
    const status = ok(await rig.box.api('GET', '/api/status'));
    await rig.page.route('**/api/status', (route) => route.fulfill({ json: status }));
    await open('/tasks');
    status.disk.freeBytes = 2 * MIB;
    await see("The log's disk is nearly full");
    status.disk.freeBytes = 0;
    await see("The log's disk is full");
    await badge('Disk full').waitFor();
  });

  it('keeps a pause in view on a phone, names who paused, and calls the tasks frozen', async () => {
    const { page } = rig;
    await ask({ title: 'Held' });
    await page.setViewportSize({ width: 360, height: 500 });
    await open();
    await click('Pause all');
    await see(`${userInfo().username} turned it on`);
    await page.getByRole('row', { name: /Held.*frozen/i }).scrollIntoViewIfNeeded();
    expect(await page.evaluate('scrollY')).to.be.above(100);
    expect((await badge('Paused').boundingBox()).y).to.be.within(0, 100);
  });

  it('gives up on a frozen core, and says that the order may still be obeyed', async () => {
    const { page, box } = rig;
    await ask();
    await open();
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    process.kill(box.pid, 'SIGSTOP');
    try {
      await click('Approve');
      await see('It may still do this when it is back');
      await badge('Offline').waitFor();
      await page.getByRole('button', { name: 'Approve', disabled: false }).waitFor();
    } finally {
      process.kill(box.pid, 'SIGCONT');
    }
    await badge('Live').waitFor();
  });

  it("shows an approval's whole title with its id, and its amount on one line", async () => {
    const { page } = rig;
    const title = `${'Mend the parser and '.repeat(6)}then the lexer`;
    const task = await ask({ title }, { question: 'Pay? '.repeat(200), costCents: 12_999 });
    await page.setViewportSize({ width: 320, height: 800 });
    await open();
    const link = page.getByRole('article').getByRole('link', { name: `${title} ${task.id}` });
    expect(await link.evaluate((element) => element.scrollWidth <= element.clientWidth)).to.equal(true);
    const lines = (element) => {
      const range = document.createRange();
      range.selectNodeContents(element);
      return range.getClientRects().length;
    };
    expect(await page.getByText('$129.99').evaluate(lines)).to.equal(1);
  });

  it('takes no click on a card that a banner has just moved, and keeps the focus near after an answer', async () => {
    const { page, box } = rig;
    const [first] = [await ask(), await ask()];
    ok(await box.api('POST', '/api/pause'));
    await open();
    await see('turned it on');
    await page.locator('article .primary[aria-disabled=false]').first().waitFor();
    // The click comes in the same moment as the banner goes.
    await page.locator('main').evaluate((main) => {
      const watch = new MutationObserver(() => {
        if (main.textContent.includes('kill switch')) return;
        main.querySelector('article .primary').click();
        main.dataset.clicked = 'yes';
        watch.disconnect();
      });
      watch.observe(main, { childList: true });
    });
    await click('Resume');
    await page.locator('main[data-clicked]').waitFor();
    await page.getByRole('button', { name: 'Deny' }).first().click();
    expect(await first.waitForEvent({ type: 'approval.answered' })).to.include({ approved: false });
    const focused = () => page.evaluate('document.activeElement.ariaLabel');
    await until('the list to take the focus', async () => (await focused()) === 'Waiting for you');
  });
});
