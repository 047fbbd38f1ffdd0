import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { Client } from 'undici';
import { spawnModelTask } from '../../../core/clients/testing/mock-model-task.ts';
import { exportRequest, exportResponse, failure, PROTOBUF } from '../../../shared/otlp/protobuf.ts';
import { expectRefusal, HIDDEN, logText, ok, sharedBox } from '../../support.ts';

const SECRET = 'sk-"otel"-made-up-8Hq2';
const TRACE = '5b8efff798038103d269b633813fc60c';
const DROPPED = 'boxlog_otel_spans_dropped_total';

const spanId = (n) => n.toString(16).padStart(16, '0');
const pairs = (values) =>
  Object.entries(values).map(([key, value]) => ({
    key,
    value: typeof value === 'string' ? { stringValue: value } : value,
  }));

const span = (n, operation, attributes = {}, rest = {}) => ({
  traceId: TRACE,
  spanId: spanId(n),
  name: `${operation} x`,
  startTimeUnixNano: '1700000000000000000',
  endTimeUnixNano: `170000000${String(n).padStart(4, '0')}000000`,
  attributes: pairs({ 'gen_ai.operation.name': operation, ...attributes }),
  ...rest,
});
const tool = (n, input, attributes = {}, rest = {}) =>
  span(n, 'execute_tool', { 'gen_ai.tool.name': 'look', 'gen_ai.tool.call.arguments': input, ...attributes }, rest);
const exportOf = (...spans) => ({ resourceSpans: [{ scopeSpans: [{ spans }] }] });

function protobufOf(...spans) {
  const bytes = (hex) => Buffer.from(hex, 'hex');
  const sent = spans.map((each) => ({ ...each, traceId: bytes(each.traceId), spanId: bytes(each.spanId) }));
  return Buffer.from(exportRequest.encode(exportRequest.fromObject(exportOf(...sent))).finish());
}

async function post(task, body, headers) {
  const client = new Client('http://box', { socketPath: task.socket });
  const reply = await client.request({ method: 'POST', path: '/v1/traces', body, headers });
  const bytes = Buffer.from(await reply.body.arrayBuffer());
  await client.destroy();
  return { status: reply.statusCode, type: reply.headers['content-type'], bytes };
}

const own = async (task) =>
  (await task.events())
    .filter(({ type }) => /^tool|step|cost/.test(type))
    .map(({ seq, at, task, prev, ...fields }) => fields);

describe('traces from a task', () => {
  const box = sharedBox({ vault: { OTEL_TEST_KEY: SECRET } });

  it('logs tools and agents in the order in which they ended, counts the rest, and takes a retry as done', async () => {
    const task = await box.spawn({ otel: true });
    const droppedBefore = (await box.metrics())[DROPPED];
    const thrown = { events: [{ name: 'exception', attributes: pairs({ 'exception.message': `No ${SECRET}` }) }] };
    const sent = exportOf(
      span(9, 'invoke_agent', { 'gen_ai.agent.name': 'cook', final_result: SECRET }),
      tool(2, 'plain', {}, { status: { code: 2 }, ...thrown }),
      tool(1, JSON.stringify({ key: SECRET }), { 'gen_ai.tool.call.result': '{"n":9007199254740993}' }),
      span(3, 'chat', { 'gen_ai.usage.input_tokens': { intValue: 100 } }),
      { traceId: TRACE, spanId: spanId(4), name: 'GET /', unknownField: 1 },
    );
    expect(ok(await task.post('/v1/traces', sent)).partialSuccess.rejectedSpans).to.equal('2');
    expect((await box.metrics())[DROPPED] - droppedBefore).to.equal(2);
    ok(await task.post('/v1/traces', sent));
    const key = (n) => `otel-${TRACE}-${spanId(n)}`;
    expect(await own(task)).to.eql([
      { type: 'tool.call', key: key(1), tool: 'look', input: { key: HIDDEN }, reported: true },
      { type: 'tool.result', key: key(1), ok: true, output: { n: 2 ** 53 }, reported: true },
      { type: 'tool.call', key: key(2), tool: 'look', input: 'plain', reported: true },
      { type: 'tool.result', key: key(2), ok: false, error: `No ${HIDDEN}`, reported: true },
      { type: 'task.step', text: 'invoke_agent x', data: { agent: 'cook', ms: 9, output: HIDDEN }, key: key(9) },
    ]);
    expect(logText(box)).to.include('9007199254740993');
    expect((await task.finish()).costCents).to.equal(0);
    expect((await task.events('task.state')).at(-1).droppedSpans).to.equal(2);
  });

  it('logs a full batch in few commits and in order, also where some of it was logged before', async () => {
    const task = await box.spawn({ otel: true });
    const spans = Array.from({ length: 512 }, (_, at) =>
      at % 7 === 3 ? span(at + 1, 'invoke_agent') : tool(at + 1, at === 300 ? 'x'.repeat(60_000) : '{}'),
    );
    ok(await task.post('/v1/traces', exportOf(spans[0])));
    expect(ok(await task.post('/v1/traces', exportOf(...spans.slice(0, 4), spans[3])))).to.eql({});
    expect(ok(await task.post('/v1/traces', exportOf(...spans.slice(4).reverse())))).to.eql({});
    const events = (await task.events()).filter(({ key }) => key);
    expect(events.map(({ type, key }) => `${type} ${key}`)).to.eql(
      spans.flatMap(({ spanId }, at) =>
        (at % 7 === 3 ? ['task.step'] : ['tool.call', 'tool.result']).map((type) => `${type} otel-${TRACE}-${spanId}`),
      ),
    );
    // The lines of one commit have the same time.
    expect(new Set(events.map(({ at }) => at)).size).to.be.below(20);
  });

  it('reads every kind of value alike from JSON and from packed protobuf', async () => {
    const values = {
      no: { boolValue: false },
      zero: { intValue: '0' },
      half: { doubleValue: 0.5 },
      list: { arrayValue: { values: [{ stringValue: '' }, {}] } },
      bytes: { bytesValue: Buffer.from(SECRET).toString('base64') },
    };
    const sent = tool(1, { kvlistValue: { values: pairs(values) } });
    const task = await box.spawn({ otel: true });
    const reply = await post(task, gzipSync(protobufOf(sent)), {
      'content-type': PROTOBUF,
      'content-encoding': 'gzip',
    });
    expect(reply).to.eql({ status: 200, type: PROTOBUF, bytes: Buffer.alloc(0) });
    expect(ok(await task.post('/v1/traces', exportOf({ ...sent, traceId: TRACE.toUpperCase() })))).to.eql({});
    const inputs = (await task.events('tool.call')).map(({ input }) => input);
    expect(inputs).to.eql([{ no: false, zero: 0, half: 0.5, list: ['', null], bytes: HIDDEN }]);

    const partial = await post(task, protobufOf({ ...sent, spanId: spanId(0) }), { 'content-type': PROTOBUF });
    expect(exportResponse.decode(partial.bytes).partialSuccess.errorMessage).to.include('span id');
  });

  it("refuses a malformed or oversized export with the protocol's error, and writes nothing", async () => {
    const task = await box.spawn({ otel: true });
    const good = tool(1, '{}');
    const json = (...spans) => JSON.stringify(exportOf(good, ...spans));
    const [asProtobuf, packed] = [{ 'content-type': PROTOBUF }, { 'content-encoding': 'gzip' }];
    const cases = [
      [400, /not valid JSON/, json().slice(0, -1), {}],
      [400, /spans\.1\.spanId" must be in hex/, json({ spanId: 'W47/95gDgQM=' }), {}],
      [400, /attributes" must be an array/, json({ attributes: {} }), {}],
      [400, /spans\.1" must be an object/, `${json().slice(0, -6)}${',1'.repeat(200_000)}]}]}]}`, {}],
      [400, /endTimeUnixNano/, json({ endTimeUnixNano: { toString: 1 } }), {}],
      [400, /doubleValue/, json(tool(2, { doubleValue: { toString: 1 } })), {}],
      [400, /protobuf/, protobufOf(good, good).subarray(0, -3), asProtobuf],
      [400, /not valid gzip/, json(), packed],
      [400, /Only gzip/, json(), { 'content-encoding': 'br' }],
      [413, /The body is over/, Buffer.alloc(11 * 2 ** 20), asProtobuf],
      [413, /unpacked body/, gzipSync(Buffer.alloc(11 * 2 ** 20)), packed],
      [413, /fields/, Buffer.alloc(600_000, Buffer.of(0x0a, 0)), asProtobuf],
      [413, /fields/, `{"resourceSpans":[${'{},'.repeat(200_000)}{}]}`, {}],
    ];
    for (const [status, says, body, headers] of cases) {
      const reply = await post(task, body, headers);
      const { message } = headers === asProtobuf ? failure.decode(reply.bytes) : JSON.parse(reply.bytes);
      expect(message).to.match(says);
      expect(reply).to.include({ status, type: headers['content-type'] ?? 'application/json' });
    }
    expect(await own(task)).to.eql([]);
  });

  it('holds spans to the limits of the task, and waits out a pause', async () => {
    const quota = { stepBytes: 1000, totalBytes: 3000 };
    const task = await box.spawn({ otel: true, quota, record: { content: false } });
    const agent = exportOf(span(1, 'invoke_agent', { final_result: 'an answer' }, { name: 'n'.repeat(5000) }));
    ok(await box.api('POST', '/api/pause'));
    expect((await task.post('/v1/traces', agent)).status).to.equal(503);
    expect((await task.post('/v1/traces', exportOf(tool(8, ''), tool(9, '')))).status).to.equal(503);
    expect(await own(task)).to.eql([]);
    ok(await box.api('POST', '/api/resume'));
    ok(await task.post('/v1/traces', agent));
    const [step] = await task.events('task.step');
    expect(step.text.length).to.be.below(100);
    expect(step.data).to.eql({ ms: 1 });

    const large = [2, 3, 4].map((n) => tool(n, 'x'.repeat(5000)));
    const { partialSuccess } = ok(await task.post('/v1/traces', exportOf(...large)));
    expect(partialSuccess.rejectedSpans).to.equal('2');
    expect(partialSuccess.errorMessage).to.include('boxlog quota');
    expect((await task.events('tool.call')).map(({ input }) => input.truncated)).to.eql([true]);
    expect((await task.post('/v1/traces', exportOf(large[2]))).status).to.equal(429);
  });

  it("gives a worker an address that is the task's alone, and none without `otel`", async () => {
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1', OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' };
    const { task, variables } = await spawnModelTask(box, { otel: true, upstreams: [], env });
    const given = await variables();
    expect(given.OTEL_EXPORTER_OTLP_PROTOCOL).to.equal('http/json');
    const url = given.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
    expect(url).to.equal(`${given.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`);
    const statusAt = async (to) =>
      (await fetch(to, { method: 'POST', body: JSON.stringify(exportOf(tool(1, ''))) })).status;
    for (const path of ['/v1/traces', '/otel/0/v1/traces']) expect(await statusAt(new URL(path, url))).to.equal(404);
    expect(await own(task)).to.eql([]);
    expect(await statusAt(url)).to.equal(200);
    expect(await own(task)).to.have.length(2);

    const refused = await (await box.spawn()).post('/v1/traces', exportOf(tool(1, '')));
    expectRefusal(refused, 404, /--otel/);
  });
});
