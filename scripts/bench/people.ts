// What checking rights costs: one admin request on a box with many people, beside the same on a box with none.
import { Client } from 'undici';
import { freePort } from '../../core/clients/cli/demo/free-port.ts';
import { startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { heading, interleave, ROUNDS, ratio, time } from './measure.ts';

const PEOPLE = 1000;
const REQUESTS = 500;

async function addAdmin(box: TestBox, name: string): Promise<string> {
  return (await box.api('POST', '/api/people', { name, roles: ['admin'] })).json.token;
}

async function microsEach(client: Client, path: string, token?: string): Promise<number> {
  const headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
  const ms = await time(async () => {
    for (let sent = 0; sent < REQUESTS; sent++) {
      const { statusCode, body } = await client.request({ method: 'GET', path, headers });
      const text = await body.text();
      if (statusCode !== 200) throw new Error(text);
    }
  });
  return (ms * 1000) / REQUESTS;
}

export async function run(): Promise<void> {
  heading(`Rights, with ${PEOPLE.toLocaleString('en-US')} people`);
  const ports = [await freePort(), await freePort()];
  const [few, many] = await Promise.all(ports.map((port) => startBox({ env: { BOX_PORT: String(port) } })));
  const [toFew, toMany] = ports.map((port) => new Client(`http://127.0.0.1:${port}`));
  if (!few || !many || !toFew || !toMany) return;
  try {
    const only = await addAdmin(few, 'p0');
    const tokens: string[] = [];
    for (let n = 0; n < PEOPLE; n++) tokens.push(await addAdmin(many, `p${n}`));
    const contenders = {
      few: () => microsEach(toFew, '/api/tasks', only),
      many: () => microsEach(toMany, '/api/tasks', tokens.at(-1)),
      open: () => microsEach(toMany, '/api/health'),
    };
    await interleave(contenders, ROUNDS);
    const micros = await interleave(contenders, 6 * ROUNDS);
    ratio('GET /api/tasks', micros.many, ' µs', 'with one person', micros.few, { atMost: 1.05 });
    ratio('GET /api/tasks', micros.many, ' µs', '/api/health, which checks nothing', micros.open);
  } finally {
    await Promise.all([toFew.close(), toMany.close(), few.close(), many.close()]);
  }
}
