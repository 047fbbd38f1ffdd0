import { type TestBox, until } from '../../core/clients/testing/index.ts';
import type { OpenSearch } from './elastic-server.ts';

export const CATCH_UP_MS = 120_000;

export async function readerCaughtUp(box: TestBox, reader: string): Promise<void> {
  const lag = async () => (await box.metrics())[`boxlog_reader_lag_events{reader="${reader}"}`];
  await until(`the reader ${reader} to catch up`, async () => (await lag()) === 0, CATCH_UP_MS);
}

/** Resolves once a search finds every line of these boxes. */
export async function shipped(boxes: TestBox[], server: OpenSearch): Promise<void> {
  for (const box of boxes) await readerCaughtUp(box, 'elastic');
  await server.request('POST', '/boxlog/_refresh');
}
