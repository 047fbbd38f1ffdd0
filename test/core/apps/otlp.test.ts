import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect } from 'chai';
import { Shipper } from '../../../core/apps/otlp/shipper.ts';
import { exportRequest, exportResponse } from '../../../shared/otlp/protobuf.ts';
import { boxes, chained, cleanups, ok, until } from '../../support.ts';

const plain = ({ value, arrayValue, ...kinds }) => arrayValue?.values.map(plain) ?? Object.values(kinds)[0];

function spansOf(body) {
  const { resourceSpans } = exportRequest.toObject(exportRequest.decode(body), { longs: Number });
  return resourceSpans[0].scopeSpans[0].spans.map(({ traceId, spanId, parentSpanId, attributes, ...rest }) => ({
    ...rest,
    ids: [traceId, spanId, parentSpanId].map((id) => id?.toString('hex')),
    ...Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)])),
  }));
}

const task = 't1';
const created = { type: 'task.created', task };
const step = (text) => ({ type: 'task.step', task, text });
const done = { type: 'task.state', task, state: 'done' };

describe('the otlp app', () => {
  const defer = cleanups();
  const { start } = boxes();

  /** `answer` gives the status, headers and body for a request's spans, or nothing to take them. */
  async function receiver() {
    const rig = { taken: [], requests: [], answer: () => undefined };
    const server = createServer(async (request, response) => {
      const spans = spansOf(await buffer(request));
      rig.requests.push({ url: request.url, headers: request.headers, at: performance.now() });
      const [status = 200, headers = {}, body = ''] = (await rig.answer(spans)) ?? [];
      if (status === 200) rig.taken.push(...spans);
      response.writeHead(status, headers).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    defer(() => server.close().closeAllConnections());
    return Object.assign(rig, { url: `http://127.0.0.1:${server.address().port}` });
  }

  /** What a reader gets for a log of these events. */
  function readerOf(given, url, headers) {
    const events = chained(given).trimEnd().split('\n').map(JSON.parse);
    const notes = [];
    const box = {
      id: 'box',
      signal: new AbortController().signal,
      line: JSON.stringify,
      async *events({ task, after = 0, before }) {
        yield* events.filter((each) => each.seq > after && each.seq < before && (!task || each.task === task));
      },
      task: () => ({ title: 'Tea' }),
      note: async (note) => void notes.push(note),
      setting: (name) => (name === 'OTEL_EXPORTER_OTLP_ENDPOINT' ? url : undefined),
      secret: () => headers,
    };
    return { events, notes, box, shipper: new Shipper(box) };
  }

  const failureOf = (shipping) => shipping.then(() => expect.fail('It was shipped.')).catch(({ message }) => message);

  it('gives the same spans wherever a batch ends or the core restarts', async () => {
    const rig = await receiver();
    const tokens = { input: 100, output: 20, cacheRead: 50 };
    const log = [
      created,
      {
        type: 'model.call',
        key: 'a',
        upstream: 'google',
        path: '/m:generateContent',
        model: 'm',
        worst: {},
        input: 'Hi',
      },
      { type: 'tool.call', key: 'a', tool: 'pay', input: { cents: 5 } },
      { type: 'tool.call', key: 'a', tool: 'never', input: 'x'.repeat(20_000), reported: true },
      { type: 'model.result', key: 'a', status: 200, stop: 'STOP', charged: true },
      { type: 'cost', key: 'a', cents: 2, model: 'm-1', tokens, metered: true },
      { type: 'cost', cents: 2, model: 'm-1', reported: true },
      { type: 'tool.result', key: 'a', ok: false, error: 'No funds' },
      { type: 'approval.asked' },
      { type: 'unknown' },
      done,
      { type: 'task.state', state: 'undone' },
    ];
    const { events, box, shipper } = readerOf(
      log.map((event) => ({ task, ...event })),
      rig.url,
    );
    await shipper.ship(events);
    const spans = rig.taken.splice(0);
    const [model, paid, never, , root] = spans;
    expect(spans.map(({ name }) => name)).to.eql([
      'generate_content m',
      'execute_tool pay',
      'execute_tool never',
      'approval',
      'invoke_agent Tea',
    ]);
    expect(model).to.deep.include({
      startTimeUnixNano: Date.parse(events[1].at) * 1e6,
      'gen_ai.provider.name': 'gcp.gemini',
      'gen_ai.response.model': 'm-1',
      'gen_ai.response.finish_reasons': ['STOP'],
      'gen_ai.usage.input_tokens': 150,
      'gen_ai.usage.cache_read.input_tokens': 50,
      'gen_ai.input.messages': '[{"role":"user","parts":[{"type":"text","content":"Hi"}]}]',
      'boxlog.cost_cents': 2,
    });
    expect(paid).to.deep.include({
      'gen_ai.tool.call.arguments': '{"cents":5}',
      status: { code: 2, message: 'No funds' },
    });
    expect(never['gen_ai.tool.call.arguments']).to.have.length(16_384);
    expect(never.status.message).to.include('ended before');
    for (const { ids } of spans.slice(0, -1)) expect([ids[0], ids[2]]).to.eql(root.ids.slice(0, 2));
    expect(new Set(spans.map(({ ids }) => ids[1])).size).to.equal(spans.length);

    for (const event of events) await new Shipper(box).ship([event]);
    expect(rig.taken).to.eql(spans);
  });

  it('waits as long as it is asked to, and then sends only what was not taken', async () => {
    const rig = await receiver();
    const texts = Array.from({ length: 600 }, (_, n) => `step ${n}`);
    const { events, shipper } = readerOf([created, ...texts.map(step)], rig.url);
    rig.answer = () => (rig.requests.length === 2 ? [429, { 'retry-after': '1' }] : undefined);
    expect(await failureOf(shipper.ship(events))).to.equal('The trace receiver answered 429.');
    await shipper.ship(events);
    expect(rig.requests[2].at - rig.requests[1].at).to.be.at.least(990);
    expect(rig.taken.map((span) => span['boxlog.text'])).to.eql(texts);
  });

  it('lets no span that is refused hold up the others, and notes what was dropped', async () => {
    const rig = await receiver();
    const { events, notes, shipper } = readerOf([created, ...['a', 'bad', 'c', 'd', 'old'].map(step)], rig.url);
    const has = (spans, text) => spans.some((span) => span['boxlog.text'] === text);
    const partial = exportResponse.encode({ partialSuccess: { rejectedSpans: 1, errorMessage: 'Too old' } }).finish();
    rig.answer = (spans) => (has(spans, 'bad') ? [400] : [200, {}, has(spans, 'old') ? partial : '']);
    await shipper.ship(events);
    expect(rig.taken.map((span) => span['boxlog.text'] ?? span.name)).to.eql(['a', 'refused', 'c', 'd', 'old']);
    expect(notes[0]).to.include({ seq: 3, status: 400 });
    expect(notes[1]).to.include({ count: 1, reason: 'Too old' });
  });

  it('keeps its place while everything is refused or the settings are wrong', async () => {
    const rig = await receiver();
    const cases = [
      [[400], /answered 400/],
      [[401], /answered 401. Check/],
      [[302, { location: '/in' }], /answered 302/],
      [[200, { 'content-type': 'text/html' }, '<form>'], /web page/],
      [[], /must be name=value/, 'Bearer abc'],
    ];
    for (const [answer, says, headers] of cases) {
      rig.answer = () => answer;
      const { events, notes, shipper } = readerOf([created, step('a'), done], rig.url, headers);
      expect(await failureOf(shipper.ship(events))).to.match(says);
      expect(notes).to.eql([]);
    }
  });

  it('delays no write while the receiver is silent, and pairs a call with its result across a crash', async () => {
    const rig = await receiver();
    const vault = { OTEL_EXPORTER_OTLP_ENDPOINT: `${rig.url}/api/`, OTEL_EXPORTER_OTLP_HEADERS: 'A=b%20c=, D = e' };
    const box = await start({ apps: ['otlp'], vault });
    const lag = async () => (await box.metrics())['boxlog_reader_lag_events{reader="otlp"}'];
    const worker = await box.spawn({ title: 'Tea' });
    ok(await worker.post('/report/call', { key: 'k', tool: 'look', input: { at: 'x'.repeat(9000) } }));
    await until('the call to be read', async () => (await lag()) === 0);
    rig.answer = () => new Promise(() => {});
    ok(await worker.post('/step', { text: 'one' }));
    await until('a request', () => rig.requests[0]);
    ok(await worker.post('/report/result', { key: 'k', ok: true, output: 7 }));
    await worker.finish();
    await box.crash();
    rig.answer = () => undefined;
    await box.start();
    await until('the trace', () => rig.taken.length === 3);
    expect(rig.taken.map(({ name }) => name)).to.eql(['step', 'execute_tool look', 'invoke_agent Tea']);
    expect(JSON.parse(rig.taken[1]['gen_ai.tool.call.arguments']).at).to.have.length(9000);
    expect(rig.requests[0].url).to.equal('/api/v1/traces');
    expect(rig.requests[0].headers).to.include({ a: 'b c=', d: 'e', 'content-type': 'application/x-protobuf' });

    await box.stop();
    const first = rig.taken.splice(0);
    rmSync(join(box.home, 'cursors/otlp'));
    await box.start();
    await until('the trace again', () => rig.taken.length === 3);
    expect(rig.taken).to.eql(first);
  });
});
