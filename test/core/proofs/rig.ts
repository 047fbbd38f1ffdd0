import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { TestBox } from '../../../core/clients/testing/index.ts';
import { logText, ok } from '../../support.ts';

export const linesOf = (box: TestBox) => logText(box).split('\n').slice(0, -1);
export const note = async (box: TestBox, data = 'x') =>
  ok(await box.api('POST', '/api/notes', { track: 'test', data }));
export const checkpoint = async (box: TestBox) => ok(await box.api('GET', '/api/checkpoint'));
export const remove = (box: TestBox, ...names: string[]) => {
  for (const name of names) rmSync(join(box.home, name), { recursive: true, force: true });
};
