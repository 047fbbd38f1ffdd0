import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect } from 'chai';
import { EventSource } from 'eventsource';
import { cleanups, freePort, logText, ok, readLog, sharedBox, until } from '../../../support.ts';

describe('the log stream', () => {
  let port: number;
  const box = sharedBox(async () => {
    port = await freePort();
    return { env: { BOX_PORT: String(port) } };
  });
  const defer = cleanups();

  function listen(query) {
    const authorization = `Bearer ${readFileSync(join(box.home, 'admin.token'), 'utf8').trim()}`;
    const source = new EventSource(`http://127.0.0.1:${port}/api/log/stream?${query}`, {
      fetch: (url, init) => fetch(url, { ...init, headers: { ...init.headers, authorization } }),
    });
    defer(() => source.close());
    const messages = [];
    source.onmessage = ({ lastEventId, data }) => messages.push([Number(lastEventId), data]);
    return messages;
  }

  async function open(query, headers = {}) {
    const response = await new Promise((answered) =>
      get({ socketPath: join(box.home, 'api.sock'), path: `/api/log/stream?${query}`, headers }, answered),
    );
    defer(() => response.destroy());
    const stream = { text: '', response };
    response.setEncoding('utf8').on('data', (text) => {
      stream.text += text;
    });
    return stream;
  }
  const idsIn = ({ text }) => [...text.matchAll(/^id: (\d+)$/gm)].map(([, id]) => Number(id));

  it('gives an EventSource every line once, through writes, a crash and a stop', async () => {
    const task = await box.spawn();
    const write = () => task.post('/steps', Array(100).fill({ text: 'é\r\n\ndata: forged\u2028' })).then(ok);
    await write();
    const messages = listen('after=1');
    for (const end of ['crash', 'stop']) {
      await Promise.all(Array.from({ length: 5 }, write));
      await until('the client to catch up', () => messages.length >= readLog(box).length - 1);
      await box[end]();
      await box.start();
    }
    await write();
    const expected = logText(box)
      .trimEnd()
      .split('\n')
      .map((line, at) => [at + 1, line])
      .slice(1);
    await until('the last line', () => messages.length >= expected.length);
    expect(messages).to.eql(expected);
  });

  it('filters, and lets Last-Event-ID beat after', async () => {
    const [task, other] = [await box.spawn(), await box.spawn()];
    const step = async (by) => ok(await by.post('/step', { text: 'a' })).seq;
    const [first, second] = [await step(task), await step(task)];
    const stream = await open(`after=${second}&task=${task.id}&type=task.step`, { 'last-event-id': first });
    await step(other);
    ok(await task.post('/cost', { cents: 1, what: 'w' }));
    const third = await step(task);
    await until('the live event', () => idsIn(stream).includes(third));
    expect(idsIn(stream)).to.eql([second, third]);
    expect(stream.response.headers['content-type']).to.match(/^text\/event-stream/);
  });

  it('goes on writing beside a client that does not read, which then misses nothing', async () => {
    const task = await box.spawn();
    const stream = await open(`task=${task.id}`);
    stream.response.pause();
    for (let n = 0; n < 4; n++) ok(await task.post('/steps', Array(25).fill({ text: 'x'.repeat(50_000) })));
    stream.response.resume();
    await until('all the events', () => idsIn(stream).length >= 102);
    expect(idsIn(stream)).to.eql((await task.events()).map(({ seq }) => seq));
  });

  it('sends a heartbeat while nothing happens', async () => {
    const stream = await open('type=nothing');
    await until('a heartbeat', () => /^:/m.test(stream.text), 25_000);
    expect(idsIn(stream)).to.eql([]);
  });
});
