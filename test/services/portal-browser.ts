import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import type { TestBox } from '../../core/clients/testing/index.ts';

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

/** The program that a variable names, or else the one on the PATH. Debian's package has the same name. */
export function findProgram(name: string, variable: string): string {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));
  const found = process.env[variable] ?? onPath.find((path) => existsSync(path));
  if (!found) throw new Error(`Install ${name} (apt-get install ${name}), or set ${variable} to its path.`);
  return found;
}

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: findProgram('chromium', 'CHROMIUM'), args: QUIET });
}

export async function signInLink(box: TestBox): Promise<string> {
  return (await box.api('POST', '/api/links')).json.url;
}

/** An empty page with storage of its own. */
export function newPage(browser: Browser, options: BrowserContextOptions = {}): Promise<Page> {
  return browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
}
