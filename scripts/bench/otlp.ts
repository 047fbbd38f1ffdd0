// How fast the otlp app catches up on a long log. The receiver only counts, so the figures are the app's own.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestBox, until } from '../../core/clients/testing/index.ts';
import { accepted } from '../../core/clients/testing/request.ts';
import { LINES, writeBigLog } from './big-log.ts';
import { figure, heading, peakMb, residentMb, time } from './measure.ts';

const EVENTS_PER_TASK = 200;
/** Seldom, so that the asking takes little from the core. */
const POLL_MS = 250;
const CATCH_UP_MS = 1_800_000;

export async function run(): Promise<void> {
  heading(`Shipping ${LINES.toLocaleString('en-US')} events as traces`);
  let sentBytes = 0;
  const receiver = createServer((request, response) => {
    sentBytes += Number(request.headers['content-length']);
    request.resume().on('end', () => response.end());
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const { port } = receiver.address() as AddressInfo;
  const box = new TestBox({ vault: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}` } });
  try {
    writeBigLog(join(box.home, 'log.jsonl'), Math.floor(LINES / EVENTS_PER_TASK), () => EVENTS_PER_TASK);
    await box.start();
    const beforeMb = residentMb(box.pid as number);
    const hasCaughtUp = async () => {
      await sleep(POLL_MS);
      return (await box.metrics())['boxlog_reader_lag_events{reader="otlp"}'] === 0;
    };
    const ms = await time(async () => {
      accepted(await box.api('POST', '/api/apps/otlp', { enabled: true }));
      await until('the reader to catch up', hasCaughtUp, CATCH_UP_MS);
    });
    figure('Catching up', (LINES * 1000) / ms, '/s', { atLeast: 5000 });
    figure('Sent', sentBytes / 2 ** 20, ' MB');
    figure("The core's memory before", beforeMb, ' MB');
    figure("The core's peak memory", peakMb(box.pid as number), ' MB', { atMost: 200 });
  } finally {
    await box.close();
    receiver.close().closeAllConnections();
  }
}
