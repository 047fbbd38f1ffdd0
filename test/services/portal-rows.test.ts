import { expect } from 'chai';
import { until } from '../support.ts';
import { usePortal } from './portal-rig.ts';

const steps = (count) => Array.from({ length: count }, (_, n) => ({ text: `step ${n}` }));

describe("finding and reading the lines of a task's timeline", () => {
  const rig = usePortal({ shared: true });
  const { open, go, see, row, seqs } = rig;
  const list = () => rig.page.getByRole('region', { name: 'Events', exact: true });
  const isFollowing = async () => (await rig.page.locator('.follow').getAttribute('aria-pressed')) === 'true';
  const call = async (task, key, input, tool = 'Bash') => (await task.post('/report/call', { key, tool, input })).json;
  const answer = async (task, key, output) => (await task.post('/report/result', { key, ok: true, output })).json;
  const enter = async (label, text) => {
    await rig.page.getByLabel(label).fill(text);
    await rig.page.keyboard.press('Enter');
  };
  /** Resolves once the row is what the window shows at the row's own middle. */
  const inView = (seq) =>
    until(`seq ${seq} to be in view`, () =>
      row(seq).evaluate((element) => {
        const { x, y, width, height } = element.firstChild.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
      }),
    );

  for (const [width, height] of [
    [1280, 640],
    [360, 640],
  ]) {
    it(`has the newest line, and a linked one, inside a window of ${width} by ${height}`, async () => {
      await rig.page.setViewportSize({ width, height });
      const task = await rig.box.spawn({ title: 'A long title '.repeat(10) });
      const { last } = (await task.post('/steps', steps(300))).json;
      await open(`/tasks/${task.id}?tab=timeline`);
      await inView(last);
      await go(`/tasks/${task.id}?seq=${last - 200}`);
      await inView(last - 200);
    });
  }

  it('does not follow again while someone scrolls to read an open line', async () => {
    const task = await rig.box.spawn();
    await task.post('/steps', steps(50));
    const { seq } = (await task.post('/step', { text: 'line\n'.repeat(40) })).json;
    await open(`/tasks/${task.id}?tab=timeline`);
    await row(seq).getByRole('button').click();
    for (const short of [30, 0]) {
      const loaded = short > 0 && rig.page.waitForResponse(/api\/log\?.*limit=40/);
      await list().evaluate(async (element, short) => {
        element.scrollTo(0, element.scrollHeight - element.clientHeight - short);
        await new Promise((resolve) => element.addEventListener('scroll', resolve));
      }, short);
      await (await loaded)?.finished?.();
      await see('Follow new events');
    }
    expect(await isFollowing()).to.equal(false);
  });

  it('searches by text and time, marks what it found, and goes on following', async () => {
    const task = await rig.box.spawn();
    const early = (await task.post('/step', { text: `${'far '.repeat(200)}a Needle` })).json;
    await task.post('/steps', steps(20));
    await open(`/tasks/${task.id}?tab=timeline`);
    await enter('Search events', 'needle');
    expect(await row(early.seq).locator('mark').innerText()).to.equal('Needle');
    await task.post('/step', { text: 'hay' });
    await until('a later time', () => Date.now() > Date.parse(early.at) + 1);
    const late = (await task.post('/step', { text: 'NEEDLE' })).json;
    await row(late.seq).waitFor();
    expect(await seqs()).to.eql([early.seq, late.seq]);
    await go(`/tasks/${task.id}?q=needle&since=${late.at}`);
    await until('the later one alone', async () => String(await seqs()) === String(late.seq));
    await rig.page.getByLabel('Until', { exact: true }).fill('2001-01-01T00:00');
    await see('No event matches');
  });

  it('jumps to a seq that has a comma, keeps its place when the filter changes, and dates each row', async () => {
    const task = await rig.box.spawn();
    for (const _ of [1, 2]) await task.post('/steps', steps(1000));
    const { seq, at } = (await task.events('task.step'))[1200];
    await open(`/tasks/${task.id}?tab=timeline`);
    await enter('Jump to seq', seq.toLocaleString('en'));
    await inView(seq);
    const marked = rig.page.locator('[data-seq][aria-current]');
    await marked.waitFor();
    await rig.page.getByLabel('Event type').selectOption('task.step');
    await marked.waitFor({ state: 'detached' });
    await inView(seq);
    expect(await isFollowing()).to.equal(false);
    expect(await row(seq).locator('time').innerText()).to.include(
      new Date(at).toLocaleDateString('en', { month: 'short', day: 'numeric' }),
    );
  });

  it('pairs a call and its result under a filter, far apart, and while the call is open', async () => {
    const task = await rig.box.spawn();
    const far = await call(task, 'far', { file_path: '/src/a.ts' }, 'Read');
    await task.post('/steps', steps(400));
    const result = await answer(task, 'far', 'its text');
    const running = await call(task, 'running', { command: 'make' });
    await open(`/tasks/${task.id}?tab=timeline`);
    await row(result.seq).getByText(`answers seq ${far.seq}`).waitFor();
    expect(await row(result.seq).innerText()).to.match(/Read\s+its text/);
    await row(running.seq).getByRole('button').click();
    await answer(task, 'running', 'all built');
    await row(running.seq).getByText('all built').waitFor();
    await go(`/tasks/${task.id}?type=tool.call`);
    await row(far.seq).getByText(`seq ${result.seq}`).waitFor();
    expect(await row(far.seq).locator('.summary').innerText()).to.match(/^Read\s+\/src\/a\.ts\s*$/);
  });

  it('opens a long line as fields, with the lines of its texts, and leaves its words room', async () => {
    const task = await rig.box.spawn();
    const content = 'first\nsecond [a vault key]\n'.repeat(1000);
    const { seq } = await call(task, 'k', { content, file_path: 'notes.md' }, 'Write');
    await answer(task, 'k', { lines: 'one\ntwo' });
    await open(`/tasks/${task.id}?tab=timeline`);
    await row(seq).getByText('ok in').waitFor();
    for (const width of [360, 900, 1100, 1440]) {
      await rig.page.setViewportSize({ width, height: 900 });
      const isWhole = await row(seq)
        .locator('.summary')
        .evaluate((words) => words.scrollWidth <= words.clientWidth);
      expect(isWhole, `${width} px`).to.equal(true);
    }
    expect(await row(seq).locator('.summary').innerText()).to.match(/^Write\s+notes\.md/);
    await row(seq).getByRole('button').click();
    for (const name of ['input.content', 'output.lines']) await row(seq).getByText(name).waitFor();
    const blocks = await row(seq).locator('.block').allInnerTexts();
    expect(blocks.map((text) => text.trim())).to.eql([content.trim(), 'one\ntwo']);
  });
});
