import type { App } from '../types.ts';
import { SECRETS, SETTINGS } from './cluster.ts';
import { INDEXED_FIELDS } from './document.ts';
import { ship } from './ship.ts';

export default {
  name: 'elastic',
  secrets: SECRETS,
  settings: SETTINGS,
  logReaders: [{ name: 'elastic', fields: [...INDEXED_FIELDS, 'track'], readBatch: ship }],
} satisfies App;
