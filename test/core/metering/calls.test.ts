// A model call from end to end, with requests and replies that no SDK would send.
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { startMockModel } from '../../../core/clients/testing/mock-model.ts';
import { folders, HIDDEN, logText, sha256 } from '../../support.ts';
import { HELLO, LONG, latch, modelRig, NEVER, USAGE } from './rig.ts';

const SECRET = 'hunter2-hunter2';
const SEARCH = { ...HELLO, tools: [{ type: 'web_search_20250305', name: 'web_search' }] };

describe('a model call', () => {
  const folder = folders();
  const rig = modelRig((model) => {
    const app = join(folder(), 'gateway.mjs');
    const upstream = {
      name: 'gateway',
      url: `${model.url}/v1`,
      header: 'api-key',
      secret: 'GATEWAY_KEY',
      urlEnv: 'GATEWAY_URL',
    };
    writeFileSync(
      app,
      `export default ${JSON.stringify({ name: 'gateway', upstreams: [{ ...upstream, meter: 'openai' }] })}`,
    );
    return { apps: [app], vault: { DB_PASSWORD: SECRET, GATEWAY_KEY: 'gateway-key-1' } };
  });

  it('is on disk before it leaves, and is charged before its reply ends', async () => {
    const seen = latch();
    rig.model.turns = [() => seen.open(logText(rig.box)) ?? { usage: USAGE }];
    await rig.shared.ask();
    expect(logText(rig.box)).to.include('"metered":true');
    expect(await seen.opened).to.include('"type":"model.call"');
  });

  it('shares one connection with the next, and does not use one that the service has closed', async () => {
    await rig.shared.ask();
    const before = rig.model.connections;
    const used = latch();
    rig.model.turns = [{}, { raw: (response) => used.open(response.socket) ?? response.end('{}') }];
    await rig.shared.ask();
    await rig.shared.ask();
    expect(rig.model.connections).to.equal(before);
    const socket = await used.opened;
    await new Promise((closed) => socket.end().on('close', closed));
    expect((await rig.shared.ask()).status).to.equal(200);
  });

  it('keeps secrets out of the record, also one that is split between events, and clips long text at both ends', async () => {
    rig.model.turns = [{ say: ['It is ', SECRET.slice(0, 6), SECRET.slice(6)] }];
    await rig.shared.ask({
      ...LONG,
      messages: [{ role: 'user', content: `first ${SECRET} ${'é'.repeat(500_000)} last` }],
    });
    const { call, result } = await rig.shared.latest();
    expect(call.input).to.match(/^user: first \[a vault key\] é+\[.*left out.*\]é+ last$/);
    expect(Buffer.byteLength(call.input)).to.be.within(16_000, 16_384);
    expect(result.output).to.equal(`It is ${HIDDEN}`);
    await rig.shared.ask({ ...HELLO, model: SECRET });
    await rig.shared.send(`anthropic/v1/files/${SECRET}`);
    expect(logText(rig.box)).to.not.include(SECRET);
  });

  it('leaves out the content when the spec says so', async () => {
    const quiet = await rig.caller({ record: { content: false } });
    await quiet.ask();
    const { call, result, cost } = await quiet.latest();
    expect({ ...call, ...result }).to.not.have.any.keys('input', 'output');
    expect(cost.cents).to.equal(2.2);
  });

  it('costs nothing if the service refuses it or cannot be reached', async () => {
    rig.model.turns = [{ status: 400, error: 'Too long' }];
    expect((await rig.shared.ask()).json().error.message).to.equal('Too long');
    const refused = await rig.shared.latest();
    expect(refused.result).to.include({ status: 400, error: 'invalid_request_error: Too long' });
    expect(refused.cost).to.equal(undefined);

    const setUrl = (value) => rig.box.cli(['vault', 'set', 'GOOGLE_GEMINI_BASE_URL'], value);
    const closed = await startMockModel();
    await setUrl(closed.url);
    closed.close();
    const reply = await rig.shared.send('google/v1beta/models/mock:generateContent', { contents: [] });
    await setUrl(rig.model.url);
    expect(reply.json().error).to.include({ code: 503, status: 'UNAVAILABLE' });
    const { result, cost } = await rig.shared.latest();
    expect(result.error).to.include('ECONNREFUSED');
    expect(cost).to.equal(undefined);
  });

  it('is charged at its worst case if the reply is unreadable or never comes', async () => {
    const replies = [
      (response) => response.end('<html>Hello</html>'),
      (response) => response.end(),
      (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end('not gzip'),
      (response) => response.writeHead(200, { 'content-encoding': 'zstd' }).end('x'),
      (response) => response.destroy(),
    ];
    for (const raw of replies) {
      rig.model.turns = [{ raw }];
      await rig.shared.ask().catch(() => {});
      const { call, cost } = await rig.shared.latest();
      expect(cost, String(raw)).to.include({ cents: call.worst.cents, estimated: true });
    }
  });

  it('is charged for the time that the model thought unseen, if the task hangs up before the usage', async () => {
    const cut = new AbortController();
    rig.model.turns = [() => sleep(2100, { say: 'The answer', until: NEVER })];
    const body = { ...LONG, max_tokens: 300 };
    const reply = await rig.shared.open('openai/chat/completions', body, { signal: cut.signal });
    await reply.body.getReader().read();
    cut.abort();
    expect((await rig.shared.latest()).cost.tokens).to.include({ output: 300 });
  });

  it('says so when the service breaks off a stream', async () => {
    const start = { type: 'message_start', message: { usage: { input_tokens: 1000, output_tokens: 1 } } };
    const answering = latch();
    rig.model.turns = [
      { raw: (response) => answering.open(response) ?? response.write(`data: ${JSON.stringify(start)}\n\n`) },
    ];
    const reader = (await rig.shared.open('anthropic/v1/messages', LONG)).body.getReader();
    await reader.read();
    (await answering.opened).destroy();
    expect(await reader.read().catch(() => 'broken')).to.equal('broken');
    const { result, cost } = await rig.shared.latest();
    expect(result.error).to.include('connection to the service failed');
    expect(cost).to.include({ cents: 1.01, estimated: true });
  });

  it('is judged unpacked, and sent on as plain JSON whatever its headers said', async () => {
    const headers = {
      'content-encoding': 'gzip',
      'content-type': 'text/plain; charset=utf-7',
      'x-goog-fieldmask': 'a',
    };
    expect((await rig.shared.ask(gzipSync(JSON.stringify(SEARCH)), { headers })).status).to.equal(403);
    expect((await rig.shared.ask(gzipSync(Buffer.alloc(70e6, ' ')), { headers })).status).to.equal(413);
    const packed = gzipSync(`\ufeff${JSON.stringify(HELLO)}`);
    expect((await rig.shared.ask(packed, { headers })).status).to.equal(200);
    expect((await rig.shared.latest()).call).to.include({ bytes: packed.length, sha256: sha256(packed) });
    const [sent, ...more] = rig.model.requests;
    expect([sent.bytes.toString(), ...more]).to.deep.equal([JSON.stringify(HELLO)]);
    expect(sent.headers)
      .to.include({ 'content-type': 'application/json' })
      .and.not.have.any.keys('content-encoding', 'x-goog-fieldmask');
  });

  it('is refused at once if it says that it is too large', async () => {
    const headers = { 'x-api-key': rig.shared.env.ANTHROPIC_API_KEY, 'content-length': 1e9 };
    const sending = request(`${rig.shared.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', headers });
    const reply = await new Promise((resolve) =>
      sending
        .on('response', resolve)
        .on('error', () => {})
        .flushHeaders(),
    );
    sending.destroy();
    expect(reply.statusCode).to.equal(413);
  });

  it('may use a hosted tool only if the spec names it, and then pays for each use', async () => {
    const refused = await rig.shared.ask(SEARCH);
    expect(refused.status).to.equal(403);
    expect(refused.json().error).to.include({ type: 'permission_error' });
    expect(refused.json().error.message).to.include('--model-tool web_search');
    expect((await rig.shared.task.events('net.blocked')).at(-1).host).to.match(
      /^127.0.0.1:\d+\/v1\/messages \[web_search\]$/,
    );

    const allowed = await rig.caller({ modelTools: ['web_search'] });
    rig.model.turns = [{ usage: USAGE, moreUsage: { server_tool_use: { web_search_requests: 3 } } }];
    await allowed.ask(SEARCH);
    expect((await allowed.latest()).cost.cents).to.equal(5.2);
  });

  it('costs more if it asks for a dearer way of serving, unless the reply says that it was not given', async () => {
    const centsFor = async (route, body, moreUsage = {}) => {
      rig.model.turns = [{ usage: USAGE, moreUsage }];
      await rig.shared.send(route, body);
      return (await rig.shared.latest()).cost.cents;
    };
    expect(await centsFor('google/v1beta/models/mock:generateContent', { serviceTier: 'priority' })).to.equal(4.4);
    expect(await centsFor('anthropic/v1/messages', { ...HELLO, speed: 'fast' })).to.equal(4.4);
    expect(await centsFor('anthropic/v1/messages', { ...HELLO, speed: 'fast' }, { speed: 'standard' })).to.equal(2.2);
  });

  it("takes Google's key in the query, and keeps it from the service", async () => {
    const path = `google/v1beta/models/mock:generateContent?key=${rig.shared.env.GEMINI_API_KEY}`;
    const options = { headers: { 'x-goog-api-key': '' } };
    expect((await rig.shared.send(path, { contents: [] }, options)).status).to.equal(200);
    expect((await rig.shared.send(`${path}x`, { contents: [] }, options)).status).to.equal(401);
    expect(rig.model.requests.map((seen) => seen.path)).to.deep.equal(['/v1beta/models/mock:generateContent']);
  });

  it('knows the size of a stored conversation that it has seen, and assumes the worst of any other', async () => {
    const ask = (previous_response_id) =>
      rig.shared.send('openai/responses', { model: 'mock', input: 'Hi', previous_response_id });
    const { id } = (await ask()).json();
    await ask(id);
    expect((await rig.shared.latest()).call.worst.tokens.input).to.be.within(3100, 3200);
    await ask('resp_elsewhere');
    expect((await rig.shared.latest()).call.worst.tokens.input).to.be.above(1e6);
  });

  it("is metered on an app's upstream that says so", async () => {
    const own = await rig.caller({ upstreams: ['gateway'] });
    Object.assign(own.env, { OPENAI_BASE_URL: own.env.GATEWAY_URL, ANTHROPIC_API_KEY: own.env.GATEWAY_KEY });
    await own.send('openai/chat/completions?api-version=2025-01-01', HELLO);
    const { call, cost } = await own.latest();
    expect([call.upstream, cost.cents]).to.deep.equal(['gateway', 2.2]);
    expect((await own.send('openai/files')).status).to.equal(403);
  });

  it('stops a task that has used up the allowance for its calls, with every call charged', async () => {
    const small = await rig.caller({ quota: { totalBytes: 30_000 } });
    for (let n = 0; (await small.ask({ ...HELLO, system: `${n}`.repeat(1000) }).catch(() => ({}))).status === 200; n++);
    expect((await small.task.ended()).error).to.include('allowance');
    const [calls, costs] = [await small.task.events('model.call'), await small.task.events('cost')];
    expect(calls.at(-1)).to.not.have.property('input');
    expect(costs.length).to.be.at.least(rig.model.requests.length);
  });
});
