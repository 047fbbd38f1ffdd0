import type { App } from '../types.ts';
import { NotifyReader } from './reader.ts';
import { WEBHOOK } from './webhook.ts';

export default { name: 'notify', secrets: [WEBHOOK], logReaders: [new NotifyReader()] } satisfies App;
