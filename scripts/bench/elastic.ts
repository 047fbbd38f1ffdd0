// How fast the elastic app catches up on a backlog, beside what the cluster can take from a ready-made body.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bulkBody } from '../../core/apps/elastic/bulk.ts';
import { answerOf, Index } from '../../core/apps/elastic/cluster.ts';
import { documentOf } from '../../core/apps/elastic/document.ts';
import { startBox, type TestBox, until } from '../../core/clients/testing/index.ts';
import { accepted } from '../../core/clients/testing/request.ts';
import { isInstalled, OpenSearch } from '../../test/services/elastic-server.ts';
import { figure, heading, interleave, peakMb, ratio, time } from './measure.ts';
import { cli } from './programs.ts';
import { stepsOf } from './text.ts';

const STEPS = 50_000;
const BULK_EVENTS = 5000;
/** Seldom, so that the asking takes little from the core. */
const POLL_MS = 100;
const ROUND_MS = 300_000;

async function fill(box: TestBox): Promise<string[]> {
  const task = await box.spawn({ quota: { totalBytes: 2 ** 30 } });
  const steps = stepsOf(STEPS, 300);
  while (steps.length > 0) accepted(await task.post('/steps', steps.splice(0, 1000)));
  await task.finish();
  return readFileSync(join(box.home, 'log.jsonl'), 'utf8').trimEnd().split('\n');
}

async function catchUp(box: TestBox): Promise<void> {
  rmSync(join(box.home, 'cursors/elastic'), { force: true });
  accepted(await box.api('POST', '/api/apps/elastic', { enabled: true }));
  const lag = async () => (await box.metrics())['boxlog_reader_lag_events{reader="elastic"}'];
  await until('the reader to catch up', async () => (await sleep(POLL_MS).then(lag)) === 0, ROUND_MS);
  accepted(await box.api('POST', '/api/apps/elastic', { enabled: false }));
}

async function measure(server: OpenSearch, box: TestBox): Promise<void> {
  const lines = await fill(box);
  const writes = lines.map((line, at) => ({ id: `peer-${at}`, document: documentOf('peer', JSON.parse(line), line) }));
  const bodies: string[] = [];
  while (writes.length > 0) bodies.push(bulkBody(writes.splice(0, BULK_EVENTS)));
  const index = new Index((name) => (name === 'ELASTIC_URL' ? server.url : undefined));

  /** Events a second that `ship` puts into an empty index. */
  async function rate(ship: () => Promise<void>): Promise<number> {
    await server.request('DELETE', '/boxlog?ignore_unavailable=true');
    const ms = await time(ship);
    await server.request('POST', '/boxlog/_refresh');
    return ((await server.request<{ count: number }>('GET', '/boxlog/_count')).count * 1000) / ms;
  }
  const app = () => rate(() => catchUp(box));
  const alone = () =>
    rate(async () => {
      await index.ensure();
      for (const body of bodies) answerOf(await index.send('POST', '/_bulk?filter_path=errors', body));
    });

  // This round also warms up the cluster's JVM.
  await app();
  const verifyMs = await time(() => cli(box, 'verify', '--remote'));
  const rates = await interleave({ app, alone });
  figure('Catching up', rates.app, '/s', { atLeast: 5000 });
  ratio('Catching up', rates.app, '/s', 'the cluster alone', rates.alone);
  figure("The core's peak memory", peakMb(box.pid as number), ' MB', { atMost: 200 });
  figure('verify --remote', verifyMs, ' ms');
}

export async function run(): Promise<void> {
  heading(`Shipping ${STEPS.toLocaleString('en-US')} events to OpenSearch on the same machine`);
  if (!isInstalled()) return console.log('  Skipped: OpenSearch is missing. Install it with .ci/opensearch');
  const server = new OpenSearch();
  try {
    await server.start();
    const box = await startBox({ vault: { ELASTIC_URL: server.url } });
    await measure(server, box).finally(() => box.close());
  } finally {
    await server.close();
  }
}
