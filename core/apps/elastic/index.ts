import type { App } from '../types.ts';
import { SECRETS, SETTINGS } from './cluster.ts';
import { ship } from './ship.ts';

export default {
  name: 'elastic',
  secrets: SECRETS,
  settings: SETTINGS,
  logReaders: [{ name: 'elastic', readBatch: ship }],
} satisfies App;
