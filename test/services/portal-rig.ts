import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect } from 'chai';
import type { Browser, Page } from 'playwright-core';
import { freePort } from '../../core/clients/cli/demo/free-port.ts';
import { type BoxOptions, startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { launchChromium, newPage, signInLink } from './portal-browser.ts';

export const SECRET = 'sk-portal-0123456789abcdef';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

export async function startPortalBox(options: BoxOptions = {}): Promise<TestBox> {
  const env = { BOX_PORT: String(await freePort()), BOX_APPROVAL_WAIT_MS: '1', ...options.env };
  return startBox({ vault: { API_KEY: SECRET }, apps: ['example'], ...options, env });
}

interface Options {
  /** One box serves the whole suite. */
  shared?: boolean;
  box?: BoxOptions | (() => BoxOptions);
}

/** Gives each test of the calling suite a new page, and a box. An exception or a policy violation fails the test. */
export function usePortal({ shared = false, box = {} }: Options = {}) {
  let browser: Browser;
  let faults: string[];
  const rig = {
    box: undefined as unknown as TestBox,
    page: undefined as unknown as Page,
    /** Signs in, and goes to the page at this fragment. */
    async open(fragment = '/') {
      await rig.page.goto(await signInLink(rig.box));
      await rig.page.getByRole('heading', { name: 'Overview' }).waitFor();
      await rig.go(fragment);
    },
    go: (fragment: string) => rig.page.goto(new URL(`#${fragment}`, rig.page.url()).href),
    click: (name: string) => rig.page.getByRole('button', { name, exact: true }).click(),
    see: (text: string | RegExp) => rig.page.getByText(text).first().waitFor(),
    row: (seq: number) => rig.page.locator(`[data-seq="${seq}"]`),
    /** The seq of every row that is loaded. */
    seqs: () => rig.page.locator('[data-seq]').evaluateAll((rows) => rows.map((row) => Number(row.dataset.seq))),
    async seriousFindings() {
      await rig.page.evaluate(AXE);
      const { violations } = await rig.page.evaluate<import('axe-core').AxeResults>('axe.run()');
      return violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`);
    },
  };

  before(async () => {
    browser = await launchChromium();
  });
  after(() => Promise.all([browser?.close(), shared && rig.box?.close()]));

  (shared ? before : beforeEach)(async () => {
    rig.box = await startPortalBox(typeof box === 'function' ? box() : box);
  });
  beforeEach(async () => {
    rig.page = await newPage(browser);
    faults = [];
    rig.page.on('pageerror', (error) => faults.push(error.message));
    rig.page.on(
      'console',
      (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
    );
  });
  afterEach(async () => {
    await rig.page.close();
    if (!shared) await rig.box.close();
    expect(faults).to.deep.equal([]);
  });
  return rig;
}
