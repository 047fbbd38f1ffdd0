// A process that writes steps through a client library, whenever its parent says how many at once and for how long.
import { join } from 'node:path';
import { DIST } from '../../core/system/paths.ts';
import { stepsOf } from './text.ts';

const [library, socket] = process.argv.slice(2) as ['boxlog' | 'redis', string];
const steps = stepsOf(1000, 300);
type Step = (typeof steps)[number];

async function connect(): Promise<(step: Step) => Promise<unknown>> {
  if (library === 'boxlog') {
    const { Client }: typeof import('../../broker/worker/client.ts') = await import(join(DIST, 'lib/client.js'));
    const client = new Client({ socket });
    return ({ text, data }) => client.step(text, data);
  }
  const { createClient } = await import('redis');
  const client = await createClient({ socket: { path: socket, tls: false } }).connect();
  return (step) => client.xAdd('log', '*', { event: JSON.stringify(step) });
}

const write = await connect();

process.on('message', async ({ inFlight, ms }: { inFlight: number; ms: number }) => {
  const start = performance.now();
  let count = 0;
  const writer = async () => {
    while (performance.now() - start < ms) await write(steps[count++ % steps.length] as Step);
  };
  await Promise.all(Array.from({ length: inFlight }, writer));
  process.send?.((count * 1000) / (performance.now() - start));
});
process.on('disconnect', () => process.exit(0));
process.send?.('ready');
