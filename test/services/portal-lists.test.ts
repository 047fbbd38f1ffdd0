import { readFileSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { DAY_MS } from '../../shared/when.ts';
import { chained, folders, logPath, ok } from '../support.ts';
import { usePortal } from './portal-rig.ts';

const TASKS = 60;
const idOf = (n) => `t${String(n).padStart(10, 'a')}`;
const daysAgo = (days) => new Date(Date.now() - days * DAY_MS).toISOString();

/** Chore n costs n dollars. The first ends last, and the second is undone for its disk limit. */
function history() {
  const events = [];
  const log = (n, days, type, fields) => events.push({ at: daysAgo(days), type, task: idOf(n), ...fields });
  for (let n = 1; n <= TASKS; n++) {
    const [days, asked, model] = n <= 10 ? [20, 'ann', 'small'] : [2, 'bob', 'large'];
    log(n, days, 'task.created', { spec: { title: `Chore ${n}`, worker: 'external' }, who: { asked } });
    log(n, days, 'cost', { cents: n * 100, model });
    if (n > 2) log(n, days, 'task.state', { state: 'done' });
  }
  log(2, 2, 'task.state', { state: 'failed', error: 'The task went past its disk limit.' });
  log(2, 2, 'task.state', { state: 'undone' });
  log(1, 2, 'task.state', { state: 'failed', error: 'It broke at last.' });
  return chained(events);
}

describe("the portal's lists", () => {
  const rig = usePortal({
    shared: true,
    box() {
      const home = makeFolder();
      writeFileSync(logPath({ home }), history());
      return { home };
    },
  });
  const makeFolder = folders();
  const { open, go, see } = rig;
  const region = (name) => rig.page.getByRole('region', { name, exact: true });
  const follow = (name) => rig.page.getByRole('link', { name }).click();
  const chores = (...numbers) => numbers.map((n) => `Chore ${n}`);

  /** Waits until the table begins with these titles. */
  const expectFirst = (titles, within = rig.page) =>
    until(`the list to begin with ${titles}`, async () =>
      isDeepStrictEqual((await within.locator('td.task a').allInnerTexts()).slice(0, titles.length), titles),
    );

  it('shows the last tasks to end, and counts one that was stopped and undone as failed', async () => {
    await open();
    await expectFirst(chores(1, 2, 60), region('Ended tasks'));
    await go('/tasks');
    await follow('Failed 2');
    await expectFirst(chores(2, 1));
    await see('past its disk limit');
  });

  it('searches, sorts and pages the tasks, and names who asked', async () => {
    const { page } = rig;
    await open('/tasks');
    await follow('Next page');
    await expectFirst(chores(10, 9));
    await page.getByLabel('Order').selectOption('Last ended');
    await expectFirst(chores(1, 2, 60));
    await follow('Next page');
    await expectFirst(chores(12, 11));

    await page.getByLabel('Search tasks').fill(' BROKE at ');
    await page.keyboard.press('Enter');
    await expectFirst(chores(1));
    expect(await page.locator('tbody tr').allInnerTexts()).to.match(/^Chore 1\s+It broke at last.\s+ann\s[^,]*$/);
    await page.goBack();
    await expectFirst(chores(12, 11));
    expect(await page.getByLabel('Search tasks').inputValue()).to.equal('');
  });

  it("comes back to the list's place, and takes a task's name off the tab at sign-out", async () => {
    const { page } = rig;
    await open('/tasks');
    const link = page.getByRole('link', { name: 'Chore 15' });
    await link.scrollIntoViewIfNeeded();
    const place = await page.evaluate('scrollY');
    expect(place).to.be.above(1000);
    await link.click();
    await until('the title', async () => (await page.title()) === 'Chore 15 · boxlog');
    await page.goBack();
    await until('the place', async () => (await page.evaluate('scrollY')) === place);
    await page.goForward();
    await page.getByRole('heading', { name: 'Chore 15' }).waitFor();
    await rig.click('Sign out');
    await see('Sign in to boxlog');
    expect(await page.title()).to.equal('boxlog');
  });

  it("sums the spend by day, model and person, by the core's clock", async () => {
    await rig.page.clock.setSystemTime(Date.now() + 400 * DAY_MS);
    await open('/spend');
    await region('By day').getByText('$1,830.00').waitFor();
    await region('By day')
      .getByLabel(/: \$55\.00$/)
      .hover();
    await region('By day').getByText('$55.00').waitFor();
    await region('By model').getByText('small').waitFor();
    expect(await region('By model').innerText()).to.match(/large\s+\$1,775.00\s+96%\s+small\s+\$55.00\s+3%/);
    await follow('7 days');
    await region('By person').getByText('100%').waitFor();
    await follow('30 days');
    await follow('ann');
    await expectFirst(chores(10, 9));
    await see('20 d ago');
  });

  it('searches the log within a range of time', async () => {
    const { page } = rig;
    const expectRows = (count) => until(`${count} rows`, async () => (await rig.seqs()).length === count);
    await open('/log');
    await page.getByLabel('Search events').fill('chore 1');
    await page.keyboard.press('Enter');
    await expectRows(11);
    await page.getByLabel('Time range').selectOption('Last 7 days');
    await expectRows(9);
    await page.getByLabel('From').fill('');
    await expectRows(11);
    await page.getByLabel('Until').fill(daysAgo(10).slice(0, 16));
    await expectRows(2);
  });

  it('offers a checkpoint that the log verifies against', async () => {
    const { page, box } = rig;
    await open('/log');
    await see(`Checkpoint of ${(await box.events()).length} lines`);
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      region('Checkpoint').getByRole('button', { name: 'Download' }).click(),
    ]);
    const [file, signed] = [await download.path(), ok(await box.api('GET', '/api/checkpoint'))];
    expect(readFileSync(file, 'utf8')).to.include(signed.root);
    const { code, stderr } = await box.cli(['verify', logPath(box), '--checkpoint', file, '--key', signed.key]);
    expect(code, stderr).to.equal(0);
  });

  it('keeps the peak of a past burst while samples come and go', async () => {
    const { page } = rig;
    let count = 200;
    const sample = (n) => ({
      at: new Date(n * 2000).toISOString(),
      seq: n > 51 ? 1000 : n > 50 ? 600 : 0,
      logBytes: 1,
      refused: 0,
    });
    await page.route('**/api/history', (route) =>
      route.fulfill({ json: Array.from({ length: count++ }, (_, n) => sample(n)) }),
    );
    await open();
    await see('Peak 300');
    for (let round = 0; round < 2; round++) {
      await page.waitForResponse('**/api/history');
      expect(await region('Events a second').innerText()).to.include('Peak 300');
    }
  });

  it('puts first the live task that needs attention, with its latest step and its share', async () => {
    const { box } = rig;
    const full = await box.spawn({ title: 'Nearly full', quota: { totalBytes: 50_000 } });
    const costly = await box.spawn({ title: 'Costly', budgetCents: 10_000 });
    const newest = await box.spawn({ title: 'Newest' });
    ok(await full.post('/step', { text: 'x'.repeat(49_500) }));
    ok(await costly.post('/cost', { cents: 2500, what: 'a model' }));
    ok(await newest.post('/step', { text: 'An early summary', data: { summary: true } }));
    ok(await newest.post('/step', { text: 'Still\nat it' }));
    await open();
    await expectFirst(['Nearly full', 'Costly', 'Newest'], region('Live tasks'));
    expect(await region('Live tasks').innerText()).to.match(/99%.*25%.*Still ↵ at it/s);
    // With more live tasks than it has room for, the overview leaves out the least urgent, however old the others are.
    const first = ok(await box.api('GET', '/api/tasks?state=live&sort=attention&last=2'));
    expect(first.map(({ id }) => id)).to.eql([full.id, costly.id]);
  });
});
