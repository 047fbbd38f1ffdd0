// The portal in real Chromium, on 5,000 tasks and a million events, one task of which has 50,000 steps.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { freePort } from '../../core/clients/cli/demo/free-port.ts';
import { type TestBox, until } from '../../core/clients/testing/index.ts';
import { launchChromium, newPage, signInLink } from '../../test/services/portal-browser.ts';
import { agentLog } from './agent-log.ts';
import { taskId, writeBigLog } from './big-log.ts';
import { drive, http, type Protocol } from './load.ts';
import { figure, heading, interleave, percentile, ratio } from './measure.ts';
import { wants } from './parts.ts';
import { onStage, type Stage, writers } from './peers.ts';

const TASKS = 5000;
const EVENTS_PER_TASK = 190;
const LONG_TASK = 2500;
/** 17 events in 20 are steps. */
const LONG_TASK_EVENTS = 59_000;
const SCROLL_FRAMES = 600;
/** A brisk flick: about 3,600 pixels a second. */
const SCROLL_PX_PER_FRAME = 60;
const PAGE_LIMIT_MS = 60_000;
const FLOOD_MS = 3000;

type Flood = [name: string, eventsPerRequest: number, protocol: Protocol];

const FLOODS: Flood[] = [
  ['small steps', 100, http('/steps', [Array(100).fill({ text: 'x'.repeat(300) })])],
  ['60 KB steps', 1, http('/step', [{ text: 'x'.repeat(60_000) }])],
];

/** Runs code in the page. The limit is kept out here, since a browser that draws no frames runs none of that code. */
async function inPage<Value>(page: Page, code: string): Promise<Value> {
  const limit = setTimeout(() => page.close({ reason: `The page took over ${PAGE_LIMIT_MS} ms.` }), PAGE_LIMIT_MS);
  try {
    return await page.evaluate(code);
  } finally {
    clearTimeout(limit);
  }
}

/** Milliseconds from asking for the page, with nothing cached, until all these are on it. */
async function loadMs(page: Page, url: string, selectors: string[]): Promise<number> {
  await page.goto('about:blank');
  await page.goto(url, { waitUntil: 'commit' });
  const shown = `${JSON.stringify(selectors)}.every((selector) => document.querySelector(selector))`;
  return inPage(
    page,
    `(async () => {
    while (!${shown}) {
      await new Promise(requestAnimationFrame);
    }
    return performance.now();
  })()`,
  );
}

/** The milliseconds between frames, for as long as `goOn` holds, with `act` done in each. Both are the page's code. */
function frameTimes(page: Page, goOn: string, act = ''): Promise<number[]> {
  return inPage(
    page,
    `(async () => {
    const [times, start] = [[], performance.now()];
    for (let last = await new Promise(requestAnimationFrame); ${goOn}; ) {
      ${act};
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times;
  })()`,
  );
}

async function signedIn(browser: Browser, box: TestBox): Promise<{ page: Page; url: string }> {
  const page = await newPage(browser);
  const link = await signInLink(box);
  await page.goto(link);
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
  await page.goto('about:blank');
  return { page, url: link.replace(/#.*/, '#') };
}

async function measureScrolling(page: Page): Promise<void> {
  const idle = await frameTimes(page, 'times.length < 120');
  const scroll = `document.querySelector('.events').scrollTop -= ${SCROLL_PX_PER_FRAME}`;
  const frames = await frameTimes(page, `times.length < ${SCROLL_FRAMES}`, scroll);
  ratio('Scrolling it: a frame, median', percentile(frames, 0.5), ' ms', 'at rest', percentile(idle, 0.5));
  figure('  95th percentile', percentile(frames, 0.95), ' ms', { atMost: 34 });
  figure('  longest', Math.max(...frames), ' ms');
  figure('  rows loaded', await page.locator('[data-seq]').count(), '', { atMost: 300 });
}

async function measureFlood(page: Page, url: string, box: TestBox, [name, events, protocol]: Flood): Promise<void> {
  const sockets = await writers(box, 1);
  const flood = async (): Promise<number> => events * (await drive(sockets, protocol, FLOOD_MS)).perSecond;
  const frames: number[] = [];
  let [requests, rounds] = [0, 0];
  const count = (): number => requests++;
  const rates = await interleave({
    async watched() {
      await loadMs(page, `${url}/log`, ['[data-seq]']);
      page.on('request', count);
      const [rate, times] = await Promise.all([flood(), frameTimes(page, `performance.now() - start < ${FLOOD_MS}`)]);
      page.off('request', count);
      frames.push(...times);
      rounds++;
      return rate;
    },
    async unwatched() {
      await page.goto('about:blank');
      return flood();
    },
  });
  ratio(`A flood of ${name}, followed`, rates.watched, '/s', 'no page', rates.unwatched);
  figure('  a frame, 95th percentile', percentile(frames, 0.95), ' ms');
  figure('  longest', Math.max(...frames), ' ms');
  figure("  the page's requests", requests / ((rounds * FLOOD_MS) / 1000), '/s');
}

async function measureStory(stage: Stage): Promise<void> {
  heading("The story of an agent's task with 2,000 turns and 50,000 programs");
  const home = stage.folder();
  writeFileSync(join(home, 'log.jsonl'), agentLog());
  const box = await stage.box({ home, env: { BOX_PORT: String(await freePort()) } });
  const browser = await launchChromium();
  try {
    const { page, url } = await signedIn(browser, box);
    const story = (task: string, rest: string, shown: string) => () =>
      loadMs(page, `${url}/tasks/${task}${rest}`, [shown]);
    const ms = await interleave({
      first: story('long', '', '[data-turn="1"]'),
      short: story('short', '', '[data-turn="1"]'),
      last: story('long', '?turn=last', '[data-turn="2000"]'),
      sums: story('long', '', '.ranked'),
      build: story('build', '', '[data-turn="1"]'),
    });
    figure('It is usable after', ms.first, ' ms', { atMost: 1000 });
    ratio('  beside a task of 5 turns', ms.first, ' ms', 'that task', ms.short);
    figure('  opened at its last turn', ms.last, ' ms', { atMost: 1000 });
    figure('  with the sums of its programs and costs', ms.sums, ' ms');
    figure('One turn that started 50,000 programs', ms.build, ' ms');
  } finally {
    await browser.close();
  }
}

export async function run(): Promise<void> {
  if (wants('story')) await onStage(measureStory);
  if (!wants('pages')) return;
  await onStage(async (stage) => {
    heading('The portal, on 5,000 tasks and a million events');
    const home = stage.folder();
    writeBigLog(join(home, 'log.jsonl'), TASKS, (n) => (n === LONG_TASK ? LONG_TASK_EVENTS : EVENTS_PER_TASK));
    const box = await stage.box({ home, env: { BOX_PORT: String(await freePort()) } });
    const emptyBox = await stage.box({ env: { BOX_PORT: String(await freePort()) } });
    for (const each of [box, emptyBox]) await writers(each, 5);
    await until('the audit', async () => (await box.api('GET', '/api/health')).json.chain === 'intact', 600_000);

    const browser = await launchChromium();
    try {
      const [{ page, url }, small] = [await signedIn(browser, box), await signedIn(browser, emptyBox)];
      const overview = ['[aria-label="Live tasks"] tbody tr', '.chart'];
      const ms = await interleave({
        large: () => loadMs(page, `${url}/`, overview),
        small: () => loadMs(small.page, `${small.url}/`, overview),
        task: () => loadMs(page, `${url}/tasks/${taskId(LONG_TASK)}?tab=timeline`, ['[data-seq]']),
        story: () => loadMs(page, `${url}/tasks/${taskId(LONG_TASK)}`, ['[data-turn]']),
      });
      await small.page.close();
      figure('The overview is usable after', ms.large, ' ms', { atMost: 1000 });
      ratio('  beside a box of 5 tasks', ms.large, ' ms', 'that box', ms.small);
      figure('A task of 50,000 steps shows its timeline after', ms.task, ' ms');
      figure('  its story', ms.story, ' ms', { atMost: 1000 });
      await loadMs(page, `${url}/tasks/${taskId(LONG_TASK)}?tab=timeline`, ['[data-seq]']);
      await measureScrolling(page);
      for (const flood of FLOODS) await measureFlood(page, url, box, flood);
    } finally {
      await browser.close();
    }
  });
}
