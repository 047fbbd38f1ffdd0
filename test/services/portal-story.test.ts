import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { addPerson } from '../core/people/rig.ts';
import { folders, needsRoot, ok, until } from '../support.ts';
import { usePortal } from './portal-rig.ts';

const AGENTS = process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents';
const CLAUDE = join(AGENTS, 'node_modules/.bin/claude');

const steps = (count) => Array.from({ length: count }, (_, n) => ({ text: `step ${n + 1}` }));

describe("a task's page", () => {
  const rig = usePortal({ shared: true });
  const { open, go, click, see } = rig;
  const makeFolder = folders();
  const turn = (number) => rig.page.locator(`[data-turn="${number}"]`);
  const follow = (name) => rig.page.getByRole('link', { name, exact: true }).first().click();
  const actions = () => rig.page.locator('.page-head .actions > button').allInnerTexts();

  it('opens on the story, which grows, and leads to each line of the timeline', async () => {
    const task = await rig.box.spawn({ prompt: 'Make the tea\nwith milk' });
    await task.post('/step', { text: 'Boiling' });
    const { seq } = (await task.post('/report/call', { key: 'k', tool: 'Bash', input: { command: 'boil' } })).json;
    await open(`/tasks/${task.id}`);
    expect(await rig.page.locator('.asked').innerText()).to.equal('Make the tea\nwith milk');
    expect(await turn(1).innerText()).to.match(/Boiling\s+Bash\s+boil\s+no result\s+reported/);
    await task.post('/report/result', { key: 'k', ok: false, error: 'No water' });
    await see('No water');
    await follow(`Seq ${seq} in the timeline`);
    await rig.page.locator(`[data-seq="${seq}"][aria-current]`).waitFor();
  });

  it('shows a long story a page at a time', async () => {
    const task = await rig.box.spawn();
    for (const count of [1000, 60]) await task.post('/steps', steps(count));
    await open(`/tasks/${task.id}`);
    await see('Steps 1–25 of 1,060');
    await follow('Later');
    await see('Steps 26–50 of 1,060');
    await rig.page.getByLabel('Go to step').first().fill('1,001');
    await rig.page.keyboard.press('Enter');
    await rig.page.locator('[data-turn="1001"][aria-current]').waitFor();
    await follow('Latest');
    await turn(1060).waitFor();
    await task.post('/steps', steps(40));
    await turn(1100).waitFor();
  });

  it('keeps the lines of a summary, and the order of a Hebrew sentence with a file name in it', async () => {
    const task = await rig.box.spawn({ title: 'a.txt נמחק לפני b.txt היום' });
    await task.finish({ ok: true, summary: 'Two lines.\nשיניתי את notes.txt אתמול בערב' });
    await open(`/tasks/${task.id}`);
    expect(await rig.page.locator('.notice .prose').innerText()).to.equal('Two lines.\nשיניתי את notes.txt אתמול בערב');
    const leftOf = (locator, word) =>
      locator.evaluate(({ firstChild: text }, word) => {
        const range = document.createRange();
        range.setStart(text, text.data.indexOf(word));
        range.setEnd(text, text.data.indexOf(word) + word.length);
        return range.getBoundingClientRect().left;
      }, word);
    const [sentence, title] = [rig.page.locator('.notice .prose bdi').last(), rig.page.locator('h1 bdi')];
    expect(await leftOf(sentence, 'שיניתי')).to.be.above(await leftOf(sentence, 'בערב'));
    expect(await leftOf(title, 'נמחק')).to.be.above(await leftOf(title, 'היום'));
  });

  it('counts a call and its result as one use of the tool', async () => {
    const task = await rig.box.spawn();
    await task.post('/report/call', { key: 'k', tool: 'Grep', input: {} });
    await task.post('/report/result', { key: 'k', ok: true });
    await open(`/tasks/${task.id}`);
    await see('Grep × 1');
  });

  it('does not lower a quota in the name of raising it, and says when the count began again', async () => {
    const task = await rig.box.spawn({ quota: { totalBytes: 2 ** 20 } });
    await task.post('/step', { text: 'x'.repeat(50_000) });
    await open(`/tasks/${task.id}`);
    await click('Raise quota');
    await rig.page.getByLabel('New total').fill('0.02');
    await click('Set the total');
    await see('That would not raise it');
    expect((await task.now()).usage.totalBytes).to.equal(2 ** 20);
    await rig.box.restart();
    await see('when the core started again');
  });

  it('exports a task as a file that verifies', async () => {
    const { box, page } = rig;
    const task = await box.spawn();
    await task.finish();
    await open(`/tasks/${task.id}`);
    const [download] = await Promise.all([page.waitForEvent('download'), click('Export')]);
    const key = (await box.cli(['checkpoint', '--key'])).stdout.trim();
    const { code, stderr } = await box.cli(['verify', await download.path(), '--key', key]);
    expect(code, stderr).to.equal(0);
  });

  it('offers each role its own controls, and says who did what', async () => {
    const { box, page } = rig;
    const [lou, vic] = [await addPerson(box, 'lou', ['launcher']), await addPerson(box, 'vic', ['viewer'])];
    const { id } = ok(await lou('POST', '/api/tasks', { title: 'By lou' }));
    const visitAs = async (person) => {
      await page.goto(ok(await person('POST', '/api/links', {})).url);
      await page.getByRole('heading', { name: 'Overview' }).waitFor();
      await see(/^Live$/);
      await go(`/tasks/${id}`);
      await see(/Started .* by lou/);
    };
    await visitAs(vic);
    expect(await actions()).to.eql(['Export']);
    await click('Sign out');
    await visitAs(lou);
    expect(await actions()).to.eql(['Export', 'Cancel', 'Undo']);
    await click('Cancel');
    await click('Cancel the task');
    await see('Ended by lou');
  });

  describe('output', () => {
    const printed = () => rig.page.locator('.output .block');
    const isAtEnd = () =>
      printed().evaluate(
        (block) => block.scrollHeight - block.scrollTop - block.clientHeight < 2 && block.scrollTop > 0,
      );

    it('opens at its end, follows until the reader scrolls up, and has no colour codes', async () => {
      const flag = join(makeFolder(), 'go');
      const script = `seq 500; printf '\\033[31mred\\033[0m\\n'; until [ -e ${flag} ]; do sleep 0.1; done; seq 501 600; sleep 600`;
      const task = await rig.box.spawn({ command: ['sh', '-c', script] });
      await open(`/tasks/${task.id}?tab=output`);
      await see(/500\sred/);
      expect(await isAtEnd()).to.equal(true);
      writeFileSync(flag, '');
      await see(/599\s600/);
      expect(await isAtEnd()).to.equal(true);
      await printed().evaluate((block) => block.scrollTo(0, 0));
      await rig.page.getByRole('button', { name: 'Follow', pressed: false }).click();
      await until('the end', isAtEnd);
      await task.finish();
    });

    it('says that it is lost, not that there was none, after the core was killed', async () => {
      const { box } = rig;
      const task = await box.spawn({ command: ['sh', '-c', 'echo hello; sleep 600'] });
      await until('its output', () => task.output());
      ok(await box.api('POST', '/api/pause'));
      await box.crash();
      await box.start();
      await open(`/tasks/${task.id}?tab=output`);
      await see('What was printed before that may be lost');
      await task.finish({ ok: false });
      await see('No output was saved');
      ok(await box.api('POST', '/api/resume'));
    });
  });
});

describe('the story of real Claude Code', () => {
  needsRoot('confining an agent');
  const agent = { model: undefined };
  before(async function () {
    if (!existsSync(CLAUDE)) this.skip();
    agent.model = await startMockModel();
  });
  after(() => agent.model?.close());
  const rig = usePortal({ shared: true, box: () => ({ isolated: true, vault: agent.model.vault }) });
  const makeFolder = folders();

  it('has the prompt, what the model said, its tools and programs, the cost and the changes', async () => {
    const { box, page } = rig;
    const folder = makeFolder();
    const command = 'seq 3 > tea.txt; /bin/cat tea.txt';
    agent.model.turns = [{ say: 'Boiling the water', tool: 'Bash', input: { command } }, { say: 'It is ready' }];
    const claude = [CLAUDE, '-p', 'Make the tea', '--allowedTools', 'Bash'];
    const ran = await box.cli(['run', '--mount', AGENTS, '--folder', folder, '--agent', 'claude', '--', ...claude]);
    expect(ran.code, ran.stderr).to.equal(0);
    const { id } = ok(await box.api('GET', '/api/tasks')).at(-1);

    await rig.open(`/tasks/${id}`);
    const [first, second] = [1, 2].map((number) => page.locator(`[data-turn="${number}"]`));
    expect(await page.locator('.asked').innerText()).to.equal('Make the tea');
    expect(await first.locator('> header').innerText()).to.match(/\$0\.\d+\s+150 in, 20 out[\s\S]*seen/);
    expect(await first.locator('.said').innerText()).to.equal('Boiling the water');
    expect(await second.locator('.said').innerText()).to.equal('It is ready');
    expect(await page.locator('[data-type="tool.call"]').innerText())
      .to.include(command)
      .and.include('reported');
    expect(await page.locator('[data-type="model.result"], [data-type="task.step"]').count()).to.equal(0);
    await page.locator('[data-type="exec"] button').evaluateAll((runs) => runs.map((run) => run.click()));
    await first.getByText('/bin/cat tea.txt', { exact: true }).waitFor();
    expect(await rig.seriousFindings()).to.eql([]);

    await page.getByRole('link', { name: 'Changes' }).click();
    await rig.see('+3');
    await rig.click('Keep');
    await rig.click('Keep the changes');
    await rig.see('The changes are in the folder');
    expect(readFileSync(join(folder, 'tea.txt'), 'utf8')).to.equal('1\n2\n3\n');
  });
});
