import type { App } from '../types.ts';
import { SETTINGS, TOKEN } from './database.ts';
import { Mirror, READER } from './mirror.ts';

const mirror = new Mirror();

export default {
  name: 'spacetime',
  secrets: [TOKEN],
  settings: SETTINGS,
  logReaders: [
    { name: READER, fields: ['approval', 'id'], readBatch: (events, box) => mirror.update(events, box) },
    { name: 'spacetime-check', poll: (box) => mirror.check(box) },
  ],
} satisfies App;
