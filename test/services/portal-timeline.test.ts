import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { usePortal } from './portal-rig.ts';

const steps = (count) => Array.from({ length: count }, (_, n) => ({ text: `step ${n}` }));
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

describe("the portal's timeline", () => {
  const rig = usePortal();
  const { open, go, click, see, row, seqs } = rig;
  const list = () => rig.page.getByRole('region', { name: 'Events', exact: true });

  /** Resolves to where a row stands in the list's visible part, or to undefined if it is outside it. */
  async function placeOf(seq) {
    const [frame, { y }] = [await list().boundingBox(), await row(seq).boundingBox()];
    return y >= frame.y && y < frame.y + frame.height ? y - frame.y : undefined;
  }

  /** The log may still grow: when the page asks for a restored log's checkpoint, the core notes its new origin. */
  async function expectWholeLog() {
    const logged = async () => (await rig.box.events()).map(({ seq }) => seq);
    await until('the page to show the log', async () => isDeepStrictEqual(await seqs(), await logged()));
  }

  it('says when it is offline, and goes on after a crash with no gap or repeat', async () => {
    const { page, box } = rig;
    const task = await box.spawn();
    await open('/log');
    await task.post('/step', { text: 'before' });
    await see('before');
    await box.crash();
    await see('The core does not answer');

    // These are logged while the page cannot see them.
    await page.context().setOffline(true);
    await box.start();
    await task.post('/steps', steps(30));
    await page.context().setOffline(false);
    await page.getByText('The core does not answer').waitFor({ state: 'detached' });
    await task.post('/step', { text: 'after' });
    await expectWholeLog();
  });

  it('drops the events that a restored log does not have', async () => {
    const { box } = rig;
    const note = (text) => box.api('POST', '/api/notes', { track: 'test', data: null, text });
    await note('old');
    copyFileSync(join(box.home, 'log.jsonl'), join(box.home, 'backup'));
    for (let n = 0; n < 3; n++) await note('lost');
    await open('/log');
    await see('lost');
    await box.stop();
    copyFileSync(join(box.home, 'backup'), join(box.home, 'log.jsonl'));
    await box.start();
    await note('new');
    await list().getByText('new').first().waitFor();
    await expectWholeLog();
    expect(await list().innerText()).not.to.include('lost');
  });

  it('filters by task and type, and jumps to a seq', async () => {
    const { page, box } = rig;
    const [one, other] = [await box.spawn(), await box.spawn()];
    const cost = (await one.post('/cost', { cents: 1, what: 'a model call' })).json;
    const { last } = (await other.post('/steps', steps(1000))).json;
    await open('/log');
    await row(last).waitFor();

    await page.getByLabel('Jump to seq').fill('400');
    await page.keyboard.press('Enter');
    await page.locator('[data-seq="400"][aria-current]').waitFor();
    expect(await placeOf(400)).to.be.a('number');
    await go('/log?seq=99999');
    await see('No event in this view has seq 99999');

    await page.getByLabel('Task id').fill(one.id);
    await page.keyboard.press('Enter');
    await row(cost.seq).waitFor();
    expect(await seqs()).to.deep.equal((await one.events()).map(({ seq }) => seq));
    await page.getByLabel('Event type').selectOption('cost');
    await until('one row', async () => isDeepStrictEqual(await seqs(), [cost.seq]));
  });

  it('shows a log from elsewhere, with its unknown types and missing fields', async () => {
    const { box } = rig;
    const lines = [
      { type: 'task.created', task: 'told', spec: { title: 'From elsewhere', worker: 'other' } },
      { type: 'constructor', task: 'told', who: { name: 'a script' } },
      ...['task.step', 'tool.call', 'tool.result', 'approval.asked', 'keep', 'cost', 'note'].map((type) => ({
        type,
        task: 'told',
      })),
    ].map((event, index) => `${JSON.stringify({ seq: index + 1, at: '2026-01-01T00:00:00.000Z', ...event })}\n`);
    await box.stop();
    writeFileSync(join(box.home, 'log.jsonl'), lines.join(''));
    await box.start();
    await open('/tasks/told');
    await see('{"who":{"name":"a script"}}');
    await go('/tasks/told?tab=timeline');
    await expectWholeLog();
  });

  it('shows the state of the chain and of a reader that fails', async () => {
    const { box } = rig;
    await (await box.spawn({ title: 'before' })).finish();
    await open('/log');
    await see('Chain intact');
    await box.stop();
    const log = join(box.home, 'log.jsonl');
    writeFileSync(log, readFileSync(log, 'utf8').replace('before', 'edited'));
    rmSync(join(box.home, 'cache'), { recursive: true });
    const reader = "{ name: 'ship', read() { throw new Error('The cluster is full.'); } }";
    mkdirSync(join(box.home, 'apps'), { recursive: true, mode: 0o700 });
    writeFileSync(join(box.home, 'apps/ship.mjs'), `export default { name: 'ship', logReaders: [${reader}] };`, {
      mode: 0o600,
    });
    await box.start('--accept-damage');
    await see('Damage accepted');
    await see('The cluster is full.');
    await see(/\d events behind/);
  });

  it('links to each line', async () => {
    const task = await rig.box.spawn();
    const { last } = (await task.post('/steps', steps(500))).json;
    await open(`/tasks/${task.id}?tab=timeline`);
    await rig.page.getByRole('link', { name: `Link to seq ${last - 5}` }).click();
    await task.post('/steps', steps(500));
    await rig.page.reload();
    await rig.page.locator(`[data-seq="${last - 5}"][aria-current]`).waitFor();
    expect(await placeOf(last - 5)).to.be.a('number');
  });

  it('scrolls through a long task with few rows loaded, and those in view standing still', async () => {
    const task = await rig.box.spawn();
    const { last } = (await task.post('/steps', steps(500))).json;
    await open(`/tasks/${task.id}?tab=timeline`);
    await row(last).waitFor();
    for (let [first] = await seqs(); first > 1; [first] = await seqs()) {
      await list().evaluate((element) => element.scrollTo(0, 0));
      await row(first - 1).waitFor({ state: 'attached' });
      const loaded = await seqs();
      expect(loaded)
        .to.deep.equal(range(loaded[0], loaded.at(-1)))
        .and.have.length.at.most(300);
      expect(await placeOf(first)).to.be.within(0, 50);
    }
    for (let end = (await seqs()).at(-1); end < last; end = (await seqs()).at(-1)) {
      await list().evaluate((element) => element.scrollTo(0, element.scrollHeight));
      await row(end + 1).waitFor({ state: 'attached' });
      expect(await placeOf(end)).to.be.a('number');
    }
    await click('Follow');
    const { seq } = (await task.post('/step', { text: 'the newest' })).json;
    await row(seq).waitFor();
    expect(await placeOf(seq)).to.be.a('number');
  });

  it('keeps up with a flood in few requests, and outlines a 10 MB input', async () => {
    const { page, box } = rig;
    const task = await box.spawn({ quota: { totalBytes: 2 ** 30 } });
    await open(`/tasks/${task.id}?tab=timeline`);
    let requests = 0;
    page.on('request', () => requests++);
    for (let batch = 0; batch < 30; batch++) await task.post('/steps', steps(1000));
    await task.post('/steps', Array(100).fill({ text: 'y'.repeat(60_000) }));
    const { seq } = (
      await task.post('/report/call', { key: 'k', tool: 'Write', input: { text: 'z'.repeat(10_000_000) } })
    ).json;
    expect(await row(seq).innerText())
      .to.match(/Write\s+\{"text":"zzz/)
      .and.include('9.5 MiB');
    const loaded = await seqs();
    expect(loaded).to.deep.equal(range(loaded[0], seq)).and.have.length.at.most(300);
    expect(requests).to.be.below(300);

    await row(seq).getByRole('button').click();
    await see('Download it for the rest');
    expect((await page.content()).length).to.be.below(1_000_000);
    const [download] = await Promise.all([page.waitForEvent('download'), click('Download')]);
    expect(JSON.parse(readFileSync(await download.path(), 'utf8')).input.text).to.have.length(10_000_000);
  });

  it('never takes what a worker reports for the result of a call that the box ran', async () => {
    const task = await rig.box.spawn({ tools: ['example.spend'] });
    await task.post('/report/call', { key: 'k', tool: 'Bash', input: {} });
    await task.post('/call', { key: 'k', tool: 'example.spend', input: { cents: 1, on: 'gum' } });
    const { seq } = (await task.post('/report/result', { key: 'k', ok: false, output: 'x'.repeat(20_000) })).json;
    const [reported, ran] = await task.events('tool.call');
    await open(`/tasks/${task.id}?tab=timeline`);
    expect(await row(reported.seq).innerText())
      .to.include('failed in')
      .and.include(`seq ${seq}`);
    expect(await row(ran.seq).innerText()).to.include('ok in');
  });

  it('works by keyboard', async () => {
    const { page, box } = rig;
    const task = await box.spawn({ title: 'By keyboard' });
    const { seq } = (await task.post('/step', { text: 'one\ntwo' })).json;
    const tabTo = (locator) =>
      until('the focus', async () => {
        await page.keyboard.press('Tab');
        return locator.evaluate((element) => element === document.activeElement);
      });
    await open();
    await tabTo(page.getByRole('link', { name: 'By keyboard' }));
    await page.keyboard.press('Enter');
    await tabTo(page.getByRole('link', { name: /^Timeline/ }));
    await page.keyboard.press('Enter');
    await row(seq).waitFor();
    await tabTo(list());
    for (const key of ['ArrowDown', 'j', 'j', 'Enter']) await page.keyboard.press(key);
    expect(await row(seq).locator('.block').innerText()).to.equal('one\ntwo');
  });
});
