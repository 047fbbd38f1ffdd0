// The makers' own SDKs, set up only by the variables that a task gets.
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { expect } from 'chai';
import OpenAI from 'openai';
import { sha256 } from '../../support.ts';
import { HELLO, modelRig, USAGE } from './rig.ts';

function clientsOf({ env }) {
  return {
    anthropic: new Anthropic({ baseURL: env.ANTHROPIC_BASE_URL, apiKey: env.ANTHROPIC_API_KEY, maxRetries: 0 }),
    openai: new OpenAI({ baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY, maxRetries: 0 }),
    google: new GoogleGenAI({ apiKey: env.GEMINI_API_KEY, httpOptions: { baseUrl: env.GOOGLE_GEMINI_BASE_URL } }),
  };
}

async function joined(stream, textOf) {
  let text = '';
  for await (const piece of await stream) text += textOf(piece) ?? '';
  return text;
}

const chat = { model: 'mock', messages: HELLO.messages };
const responses = { model: 'mock', input: 'Hello' };
const gemini = { model: 'mock', contents: 'Hello' };
const firstText = ({ candidates }) => candidates[0].content.parts[0]?.text;

/** Each resolves to the text of the answer. */
const CALLS = {
  Messages: async ({ anthropic }) => (await anthropic.messages.create(HELLO)).content[0].text,
  'Messages, streamed': ({ anthropic }) => anthropic.beta.messages.stream(HELLO).finalText(),
  'Chat Completions': async ({ openai }) => (await openai.chat.completions.create(chat)).choices[0].message.content,
  // This would throw on a chunk with no choices, as the one with the usage is.
  'Chat Completions, streamed': ({ openai }) =>
    joined(openai.chat.completions.create({ ...chat, stream: true }), ({ choices }) => choices[0].delta.content),
  Responses: async ({ openai }) => (await openai.responses.create(responses)).output_text,
  'Responses, streamed': ({ openai }) =>
    joined(openai.responses.create({ ...responses, stream: true }), (event) => event.delta),
  Gemini: async ({ google }) =>
    (await google.models.generateContent(gemini)).candidates[0].content.parts.map(({ text }) => text).join(''),
  'Gemini, streamed': ({ google }) => joined(google.models.generateContentStream(gemini), firstText),
};

describe("model calls through the makers' SDKs", () => {
  const rig = modelRig({ env: { BOX_APPROVAL_WAIT_MS: '20' } });
  const clients = () => clientsOf(rig.shared);

  for (const [name, ask] of Object.entries(CALLS)) {
    it(`records and prices a call of ${name}`, async () => {
      const own = await rig.caller();
      rig.model.turns = [{ say: ['Good ', 'day'], tool: 'weather', input: { in: 'Oslo' }, usage: USAGE }];
      expect(await ask(clientsOf(own))).to.equal('Good day');

      const { call, result, cost } = await own.latest();
      expect(call.model).to.equal('mock');
      expect(call.input).to.match(/^(user: )?Hello$/);
      expect(result).to.include({ status: 200, output: 'Good day\n[tool use: weather] {"in":"Oslo"}' });
      expect(result.stop).to.be.oneOf(['tool_use', 'tool_calls', 'completed', 'STOP']);
      expect(result).to.not.have.property('error');
      expect(cost).to.include({ cents: 2.2, model: 'mock', metered: true }).and.not.have.property('estimated');
      expect(cost.tokens).to.deep.equal({ ...USAGE, cacheWrite: 0 });
      expect((await own.task.now()).costCents).to.equal(2.2);

      const [{ bytes, headers }] = rig.model.requests;
      expect(JSON.stringify(headers)).to.include(rig.model.key).and.not.include('placeholder');
      const sent = bytes.toString().replace(',"stream_options":{"include_usage":true}', '');
      expect(call).to.include({ bytes: sent.length, sha256: sha256(sent) });
    });
  }

  it('gives the usage of a stream to a client that asks for it', async () => {
    const stream = clients().openai.chat.completions.create({
      ...chat,
      stream: true,
      stream_options: { include_usage: true },
    });
    expect(await joined(stream, ({ usage }) => usage?.total_tokens)).to.equal('3100');
  });

  it('prices embeddings, by estimate where the service gives no count', async () => {
    await clients().openai.embeddings.create({
      model: 'text-embedding-3-small',
      input: ['a', 'b'],
      encoding_format: 'float',
    });
    const counted = await rig.shared.latest();
    expect(counted.call.input).to.equal('a\n\nb');
    expect(counted.cost).to.include({ cents: 0.002 }).and.not.have.property('estimated');

    await clients().google.models.embedContent({ model: 'gemini-embedding-001', contents: 'word '.repeat(600) });
    const { cost } = await rig.shared.latest();
    expect(cost).to.include({ estimated: true, model: 'gemini-embedding-001' });
    expect(cost.tokens.input).to.be.within(1000, 1100);
  });

  it('records requests that count tokens or list models, at no cost and whatever the cap', async () => {
    const broke = await rig.caller({ modelBudgetCents: 0 });
    const { anthropic, openai, google } = clientsOf(broke);
    await anthropic.messages.countTokens(chat);
    await openai.responses.inputTokens.count(responses);
    await google.models.countTokens(gemini);
    await anthropic.models.list({ limit: 5 });
    await openai.models.list();
    await google.models.list({ config: { pageSize: 5 } });
    expect((await broke.task.events('model.result')).map(({ status }) => status)).to.deep.equal(Array(6).fill(200));
    expect(await broke.task.events('cost')).to.deep.equal([]);
  });

  it("shows the cap's refusals as each SDK's own errors", async () => {
    const broke = await rig.caller({ modelBudgetCents: 0 });
    const errors = () =>
      Promise.all(
        ['Messages', 'Responses', 'Gemini'].map((name) => CALLS[name](clientsOf(broke)).catch((error) => error)),
      );
    const expectAll = (thrown, status) => {
      expect(thrown.map((error) => error.status)).to.deep.equal(Array(3).fill(status));
      for (const { message } of thrown) expect(message).to.match(/boxlog .* cap of \$0.00/);
      return [thrown[0].type, thrown[1].type, JSON.parse(thrown[2].message).error.status];
    };
    expect(expectAll(await errors(), 429)).to.deep.equal([
      'rate_limit_error',
      'rate_limit_error',
      'RESOURCE_EXHAUSTED',
    ]);
    await rig.box.deny(`${broke.task.id}.budget.model:1`);
    expect(expectAll(await errors(), 402)).to.deep.equal([
      'billing_error',
      'insufficient_quota',
      'FAILED_PRECONDITION',
    ]);
    expect(rig.model.requests).to.deep.equal([]);
  });

  it("closes the routes to the account's files, batches and stored responses", async () => {
    const { anthropic, openai, google } = clients();
    const tries = [
      anthropic.beta.files.list(),
      anthropic.messages.batches.list(),
      openai.files.delete('file-1'),
      openai.responses.retrieve('resp_1'),
      openai.chat.completions.list(),
      openai.models.delete('ft:mine'),
      google.files.list(),
      google.caches.list(),
    ];
    const statuses = await Promise.all(tries.map((tried) => tried.catch(({ status }) => status)));
    expect(statuses).to.deep.equal(Array(tries.length).fill(403));
    expect(rig.model.requests).to.deep.equal([]);
    const host = new URL(rig.model.url).host;
    expect((await rig.shared.task.events('net.blocked')).map((event) => event.host)).to.include(
      `${host}/v1/files/file-1 [route]`,
    );
  });
});
