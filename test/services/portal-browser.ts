import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import type { TestBox } from '../../core/clients/testing/index.ts';

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

/** Starts the browser that CHROMIUM names, or else the `chromium` on the PATH. */
export function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error('Install chromium (apt-get install chromium), or set CHROMIUM to its path.');
  return chromium.launch({ executablePath, args: QUIET });
}

export async function signInLink(box: TestBox): Promise<string> {
  return (await box.api('POST', '/api/links')).json.url;
}

/** An empty page with storage of its own. */
export function newPage(browser: Browser, options: BrowserContextOptions = {}): Promise<Page> {
  return browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
}
