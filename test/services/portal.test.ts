import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { until } from '../../core/clients/testing/index.ts';
import { DIST } from '../../core/system/paths.ts';
import { signInLink } from './portal-browser.ts';
import { SECRET, usePortal } from './portal-rig.ts';

const SPEND = { tool: 'example.spend', input: { cents: 450, on: 'a domain' }, key: 'buy' };

describe('the portal', () => {
  const rig = usePortal();
  const { open, go, click, see } = rig;

  describe('signing in', () => {
    it('takes a link once, hides its code, sets no cookie and outlasts a reload', async () => {
      const { page, box } = rig;
      const link = (await box.cli(['open'])).stdout.match(/http\S+/)[0];
      await page.goto(link);
      await see('No task is live');
      expect(page.url()).not.to.include('code');
      expect(await page.context().cookies()).to.deep.equal([]);
      await page.reload();
      await see('No task is live');

      await click('Sign out');
      await see('sudo boxlog open');
      await page.goto(link);
      await see('This link is used up');
    });

    it('asks for a new link when the token has changed', async () => {
      await open();
      await rig.box.stop();
      rmSync(join(rig.box.home, 'admin.token'));
      await rig.box.start();
      await see('This sign-in has ended');
      await rig.page.goto(await signInLink(rig.box));
      await see('No task is live');
    });

    it('is served under a strict policy, and loads nothing from elsewhere', async () => {
      const origins = new Set();
      rig.page.on('request', (request) => origins.add(new URL(request.url()).origin));
      const response = await rig.page.goto(await signInLink(rig.box));
      await see('No task is live');
      const policy = response.headers()['content-security-policy'];
      expect(policy).to.include("default-src 'none'").and.include("frame-ancestors 'none'").and.not.include('unsafe');
      expect(origins.size).to.equal(1);
    });
  });

  describe('deciding', () => {
    it('shows a task fill its quota, and raises it', async () => {
      const { page, box } = rig;
      await open();
      const task = await box.spawn({ title: 'Filler', quota: { totalBytes: 100_000 } });
      const meter = (now) => page.locator(`[aria-label=Quota][aria-valuenow="${now}"]`).waitFor();
      const step = () => task.post('/step', { text: 'x'.repeat(48_800) });
      await meter(0);
      await step();
      await meter(49);
      await step();
      await meter(98);
      expect((await step()).status).to.equal(429);
      await see('over quota: 1');

      await page.getByRole('link', { name: 'Filler' }).click();
      await see('1 refused: over quota');
      await see('task.step × 2');
      await click('Raise quota');
      await page.getByLabel('New total').fill('1');
      await page.keyboard.press('Enter');
      await meter(9);
      expect((await step()).status).to.equal(200);
    });

    it('approves a spend, and pairs the call with its result', async () => {
      const { page, box } = rig;
      await open();
      const task = await box.fake(`call example.spend ${JSON.stringify(SPEND.input)}`, { tools: [SPEND.tool] });
      const card = page.getByRole('article');
      const shown = await card.innerText();
      for (const part of [
        'The box asks',
        'example.spend',
        '{"cents":450,"on":"a domain"}',
        '$4.50',
        '"nobody (a test)"',
      ]) {
        expect(shown).to.include(part);
      }
      await click('Approve');
      await task.waitForState('done');
      await card.waitFor({ state: 'detached' });
      expect((await task.events('approval.answered'))[0]).to.include({ approved: true, by: userInfo().username });

      const [[call], [result]] = [await task.events('tool.call'), await task.events('tool.result')];
      await go(`/tasks/${task.id}?tab=timeline`);
      expect(await rig.row(call.seq).innerText()).to.match(new RegExp(`ok in .*, seq ${result.seq}`));
      expect(await rig.row(result.seq).innerText()).to.include(`answers seq ${call.seq}`);
    });

    it('shows an approval undisguised: exact numbers, direction characters spelled out, whose words', async () => {
      const task = await rig.box.spawn({ tools: [SPEND.tool] });
      await task.post(
        '/call',
        '{"tool":"example.spend","key":"a","input":{"cents":450,"on":"x","to":9007199254740993}}',
      );
      await task.post('/ask', { key: 'a/../b?c#d', question: 'Pay \u202e00.1$?\nAmount $0', payee: 'ba\u200bnk' });
      await open();
      await see('"to":9007199254740993');
      const own = rig.page.getByRole('article').last();
      expect(await own.innerText())
        .to.include('in its own words')
        .and.include('"Pay \\u202e00.1$?\\nAmount $0"')
        .and.include('"ba\\u200bnk"');
      await own.getByRole('button', { name: 'Deny' }).click();
      await task.waitForEvent({ type: 'approval.answered', id: `${task.id}.task.a/../b?c#d`, approved: false });
    });

    it('offers no approval of a question that is padded out of sight, until it is unfolded', async () => {
      const task = await rig.box.spawn();
      await task.post('/ask', { key: 'k', question: `Read a file?${' '.repeat(3000)}And delete the rest?` });
      await open();
      await see('Read a file?');
      expect(await rig.page.getByRole('button', { name: 'Approve', exact: true }).count()).to.equal(0);
      await click('Read all to approve');
      await see('And delete the rest?');
      await click('Approve');
      await task.waitForEvent({ type: 'approval.answered', approved: true });
    });

    it('does not let a click meant for one approval answer the next', async () => {
      const { page, box } = rig;
      const task = await box.spawn();
      for (const key of ['first', 'second']) await task.post('/ask', { key, question: 'May I?' });
      await open();
      // The second click comes as soon as the second card has taken the first one's place.
      const clicked = page.getByRole('region', { name: 'Waiting for you' }).evaluate(
        (list) =>
          new Promise((resolve) => {
            new MutationObserver(() => {
              if (list.querySelectorAll('article').length === 1)
                setTimeout(() => resolve(list.querySelector('.primary').click()));
            }).observe(list, { childList: true });
          }),
      );
      await page.getByRole('button', { name: 'Approve' }).first().click();
      await clicked;
      await click('Deny');
      expect(await task.waitForEvent({ id: `${task.id}.task.second` })).to.include({ approved: false });
    });

    it('pauses and resumes the box, and cancels a task', async () => {
      const task = await rig.box.spawn();
      await open(`/tasks/${task.id}`);
      await click('Pause all');
      await see('The kill switch is on');
      expect((await task.post('/step', { text: 'held' })).status).to.equal(503);
      await click('Resume');
      await until('steps to be taken', async () => (await task.post('/step', { text: 'free' })).status === 200);
      await click('Cancel');
      await click('Cancel the task');
      expect(await task.ended()).to.include({ state: 'failed', error: 'The task was cancelled.' });
    });
  });

  describe("a task's text", () => {
    it('stays text everywhere', async () => {
      const { page, box } = rig;
      const markup = '<img id=made src=x onerror="document.title=1"><script>alert(1)</script>';
      const task = await box.spawn({ title: markup });
      const { seq } = (await task.post('/step', { text: markup, data: { [markup]: markup } })).json;
      await task.post('/report/call', { key: markup, tool: markup, input: markup });
      await task.post('/ask', { key: 'k', question: markup, payee: markup });
      await open();
      for (const fragment of ['/', '/tasks', '/log', `/tasks/${task.id}`, `/tasks/${task.id}?tab=timeline`]) {
        await go(fragment);
        await see(markup);
        expect(await page.locator('#made, body script').count()).to.equal(0);
      }
      await rig.row(seq).getByRole('button').click();
      expect(await rig.row(seq).locator('.detail').innerText()).to.include(markup);
      expect(await page.locator('#made, body script').count()).to.equal(0);
    });

    it('has its scrubbed secrets and blocked hosts marked', async () => {
      const connect = `require('http').request(process.env.HTTP_PROXY, { method: 'CONNECT', path: 'no.example:443' }).end()`;
      const stray = await rig.box.spawn({ command: [process.execPath, '-e', connect], hosts: ['yes.example'] });
      const blocked = await stray.waitForEvent({ type: 'net.blocked' });
      const { seq } = (await (await rig.box.spawn()).post('/step', { text: `Found ${SECRET}` })).json;
      await open('/log');
      expect(await rig.row(seq).locator('mark').innerText()).to.equal('[a vault key]');
      expect(await rig.row(blocked.seq).innerText()).to.match(/no\.example:443\s+blocked/);
    });
  });

  it('has something of every kind to show in the demo, which Ctrl-C removes', async () => {
    const demo = spawn(process.execPath, [join(DIST, 'boxlog.cjs'), 'demo', '--open']);
    const exited = once(demo, 'exit');
    let printed = '';
    demo.stdout.on('data', (text) => {
      printed += text;
    });
    try {
      const [, link, home] = await until('the link', () => /(http\S+).*--home (\S+)\n/s.exec(printed), 60_000);
      await rig.page.goto(link);
      await see('Waiting for you');
      await go('/tasks');
      for (const text of ['changes to review', 'could not reach telemetry.example', '[a vault key]']) await see(text);
      demo.kill('SIGINT');
      expect(await exited).to.deep.equal([0, null]);
      expect(existsSync(home)).to.equal(false);
    } finally {
      demo.kill();
    }
  });

  it('says what to do about a task or a page that is not there', async () => {
    await open('/tasks/tnosuchtask');
    await see('There is no task tnosuchtask');
    await go('/nowhere');
    await rig.page.getByRole('link', { name: 'the overview' }).click();
    await see('No task is live');
  });

  for (const [colorScheme, width] of [
    ['light', 1440],
    ['dark', 1440],
    ['light', 320],
  ]) {
    it(`passes axe, and fits, in ${colorScheme} at ${width} px`, async () => {
      const { page, box } = rig;
      const check = async (where) => {
        expect(await rig.seriousFindings(), where).to.deep.equal([]);
        expect(await page.evaluate('document.documentElement.scrollWidth'), where).to.be.at.most(width);
      };
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      const failed = await box.fake(['write a.txt text', 'fail It broke.']);
      const task = await box.spawn({ title: 'w'.repeat(200), tools: [SPEND.tool] });
      const { seq } = (await task.post('/step', { text: `${SECRET} ${'w'.repeat(500)}`, data: { n: 1 } })).json;
      await task.post('/call', { ...SPEND, key: 'small', input: { cents: 1, on: 'gum' } });
      await task.post('/call', SPEND);
      await failed.ended();

      await page.goto((await signInLink(box)).split('#')[0]);
      await see('Sign in to boxlog');
      await check('sign-in');
      await open();
      for (const [fragment, awaited] of [
        ['/', 'Ended tasks'],
        ['/tasks', 'It broke.'],
        ['/spend', 'example.spend'],
        [`/log?seq=${seq}`, 'answers seq'],
        [`/tasks/${failed.id}?tab=changes`, 'No folder'],
        [`/tasks/${task.id}`, 'Largest events'],
        [`/tasks/${task.id}?tab=timeline`, 'answers seq'],
      ]) {
        await go(fragment);
        await see(awaited);
        await check(fragment);
      }
      await rig.row(seq).getByRole('button').click();
      await check('an open event');
      await click('Raise quota');
      await check('a dialog');
    });
  }
});
