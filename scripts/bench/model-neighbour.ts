// Makes huge model calls on request, one after another, to a mock of its own.
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { conversation, type Endpoint, firstByteMs } from './model-client.ts';

const LOADS = {
  request: { next: conversation(20e6, 100), say: ['Done'] },
  reply: { next: conversation(2000, 1), say: Array(100_000).fill(' word') },
};

const model = await startMockModel();

process.on('message', async ({ load, to, ms }: { load: keyof typeof LOADS; to: Endpoint; ms: number }) => {
  const { next, say } = LOADS[load];
  model.script = () => ({ say });
  for (const end = performance.now() + ms; performance.now() < end; model.requests.length = 0)
    await firstByteMs(to, next());
  process.send?.('done');
});
process.send?.({ url: model.url });
