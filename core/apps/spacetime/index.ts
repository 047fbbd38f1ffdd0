import type { App } from '../types.ts';
import { SETTINGS, TOKEN } from './database.ts';
import { Mirror } from './mirror.ts';

const mirror = new Mirror();

export default {
  name: 'spacetime',
  secrets: [TOKEN],
  settings: SETTINGS,
  logReaders: [
    { name: 'spacetime', fields: ['approval', 'id'], readBatch: (events, box) => mirror.update(events, box) },
    { name: 'spacetime-check', poll: (box) => mirror.check(box) },
  ],
} satisfies App;
