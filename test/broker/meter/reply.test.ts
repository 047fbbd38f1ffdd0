// How usage is read from replies. The mock model's ordinary ones go through the SDKs in test/core/metering.
import { expect } from 'chai';
import fc from 'fast-check';
import { ReplyReader } from '../../../broker/meter/reply/reader.ts';
import { ThinkingClock } from '../../../broker/meter/reply/thinking.ts';
import { encodeReport } from '../../../broker/meter/reports.ts';
import { NO_SECRETS } from '../../../shared/fields.ts';
import { resultReport } from '../../../shared/link/model.ts';

const LIKELY_INPUT = 777;
const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

/** The report as the core would get it, with no counts of zero. */
function read(api, reply, { cut = false } = {}) {
  const reader = new ReplyReader(api, false);
  reader.push(Buffer.from(typeof reply === 'string' ? reply : JSON.stringify(reply)));
  if (!cut) reader.end();
  const { tally } = reader;
  const report = {
    status: 200,
    stop: tally.stop,
    error: tally.error,
    terms: tally.terms,
    ...tally.used(LIKELY_INPUT, 128_000),
  };
  const json = encodeReport(report, NO_SECRETS);
  resultReport.parse(JSON.parse(json));
  return JSON.parse(json, (_name, value) => (value === 0 ? undefined : value));
}

const start = (usage) => ({ type: 'message_start', message: { model: 'm', content: [], usage } });
const end = (usage, stop_reason = 'end_turn') => ({ type: 'message_delta', delta: { stop_reason }, usage });
const delta = (members) => ({ type: 'content_block_delta', index: 0, delta: members });

describe("a model's reply", () => {
  it("takes Anthropic's running totals once, with its cache, speed and region", () => {
    const usage = { input_tokens: 10, cache_read_input_tokens: 20, cache_creation_input_tokens: 30, output_tokens: 1 };
    const more = { cache_creation: { ephemeral_1h_input_tokens: 25 }, speed: 'fast', inference_geo: 'us' };
    const last = { input_tokens: 15, cache_read_input_tokens: null, cache_creation_input_tokens: 0, output_tokens: 90 };
    const report = read('messages', sse(start({ ...usage, ...more }), end({ output_tokens: 50 }, null), end(last)));
    expect(report.used).to.deep.equal([
      { model: 'm', input: 15, output: 90, cacheRead: 20, cacheWrite: 30, cacheWriteHour: 25 },
    ]);
    expect(report).to.deep.include({ estimated: false, terms: { fast: true, usOnly: true } });
  });

  it('adds the iterations that the totals leave out', () => {
    const step = (type, n, model = undefined) => ({ type, model, input_tokens: n, output_tokens: n });
    const used = (...iterations) =>
      read('messages', { model: 'm', usage: { input_tokens: 1, output_tokens: 1, iterations } }).used;
    const counts = (model, n) => ({ model, input: n, output: n });
    expect(used(step('compaction', 50), step('message', 1), step('advisor_message', 7, 'big'))).to.deep.equal([
      counts('m', 1),
      counts('m', 50),
      counts('big', 7),
    ]);
    expect(used(step('message', 9, 'm'), step('fallback_message', 1, 'other'))).to.deep.equal([
      counts('other', 1),
      counts('m', 9),
    ]);
  });

  it("takes cached tokens out of OpenAI's input, and counts reasoning once", () => {
    const usage = {
      prompt_tokens: 100,
      prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 10, audio_tokens: 5 },
      completion_tokens: 40,
      completion_tokens_details: { reasoning_tokens: 30, audio_tokens: 2 },
      total_tokens: 140,
    };
    const report = read('chat', { choices: [], usage, service_tier: 'priority' });
    expect(report.used).to.deep.equal([
      { input: 30, cacheRead: 60, cacheWrite: 10, output: 40, inputAudio: 5, outputAudio: 2 },
    ]);
    expect(report.terms).to.deep.equal({ tier: 'priority' });
    expect(read('chat', { usage: { ...usage, total_tokens: 170 } }).used[0].output).to.equal(70);
  });

  it('counts each hosted tool of a response once, also if the response fails', () => {
    const output = [
      { type: 'web_search_call' },
      { type: 'web_search_call', action: { type: 'open_page' } },
      { type: 'file_search_call' },
    ];
    const response = {
      status: 'failed',
      error: { code: 'server_error', message: 'Oh' },
      output,
      usage: { input_tokens: 5, output_tokens: 6 },
    };
    const done = output.map((item, output_index) => ({ type: 'response.output_item.done', item, output_index }));
    const report = read('responses', sse(...done, { type: 'response.failed', response }));
    expect(report.used).to.deep.equal([{ input: 5, output: 6, webSearches: 1, fileSearches: 1 }]);
    expect(report).to.include({ stop: 'failed', error: 'server_error: Oh', estimated: false });
  });

  it("adds Gemini's thoughts to its output, in a stream of events or an array", () => {
    const usageMetadata = {
      promptTokenCount: 100,
      cachedContentTokenCount: 60,
      toolUsePromptTokenCount: 5,
      candidatesTokenCount: 7,
      thoughtsTokenCount: 30,
    };
    const pieces = [
      {
        candidates: [{ content: { parts: [{ text: 'a' }] } }],
        usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 1 },
      },
      { candidates: [{ finishReason: 'STOP', groundingMetadata: { webSearchQueries: ['a', 'b'] } }], usageMetadata },
    ];
    for (const reply of [sse(...pieces).replaceAll('\n', '\r\n'), pieces]) {
      expect(read('gemini', reply)).to.deep.include({
        used: [{ input: 45, cacheRead: 60, output: 37, webSearches: 2 }],
        estimated: false,
      });
    }
  });

  it('is estimated from what was relayed if its usage is missing, senseless or not final', () => {
    const text = 'x'.repeat(400);
    const choices = [{ message: { content: text }, finish_reason: 'stop' }];
    const guess = { used: [{ input: LIKELY_INPUT, output: 100 }], estimated: true };
    for (const usage of [
      undefined,
      'free',
      { prompt_tokens: -1, completion_tokens: '9' },
      { prompt_tokens: 0, completion_tokens: 0 },
    ]) {
      expect(read('chat', { choices, usage })).to.deep.include(guess);
    }
    expect(read('responses', sse({ type: 'response.output_text.delta', delta: text }), { cut: true })).to.deep.include(
      guess,
    );
    const thinking = sse(start({ input_tokens: 5, output_tokens: 1 }), delta({ thinking: text }));
    for (const reply of [thinking, thinking + sse(end({ output_tokens: 'many' }))]) {
      expect(read('messages', reply)).to.deep.include({
        used: [{ model: 'm', input: 5, output: 100 }],
        estimated: true,
      });
    }
  });

  it('leaves the usage unknown if the work is yet to be done, or nothing can be read', () => {
    expect(read('responses', { status: 'queued', background: true, output: [], usage: null })).to.not.have.property(
      'used',
    );
    expect(read('responses', { status: 'queued', output: [] })).to.not.have.property('used');
    for (const reply of ['', '{}', 'null', '{"usage":', 'data: {\n\n', ': ping\n\n']) {
      expect(read('messages', reply), reply).to.not.have.property('used');
    }
  });

  it('keeps the added usage from the task, and passes each other event with its last byte', () => {
    const kept = [': ping\n\n', sse({ choices: [{ delta: { content: 'é😀' }, finish_reason: 'stop' }] })];
    const reader = new ReplyReader('chat', true);
    const pass = (text) => [...Buffer.from(text)].map((byte) => reader.push(Buffer.of(byte))).join('');
    expect(kept.map(pass)).to.deep.equal(kept);
    expect(pass(sse({ choices: [], usage: { prompt_tokens: 1, completion_tokens: 2 } }))).to.equal('');
    expect(pass('data: [DONE]\n\n') + reader.end()).to.equal('data: [DONE]\n\n');
    expect([reader.tally.text, reader.tally.usage.output]).to.deep.equal(['é😀', 2]);
  });

  it('never makes a free call or a report that the core cannot read, whatever it holds', () => {
    const names = fc.constantFrom(
      ...[
        'type',
        'usage',
        'message',
        'delta',
        'content',
        'choices',
        'response',
        'output',
        'candidates',
        'usageMetadata',
      ],
      ...['input_tokens', 'output_tokens', 'prompt_tokens', 'promptTokenCount', 'iterations', 'model', 'error', 'text'],
    );
    const values = [
      fc.constantFrom('message_start', 'message_delta', 'response.completed', null, true),
      fc.double(),
      fc.integer(),
    ];
    const event = fc.object({ key: names, values, maxDepth: 3, maxKeys: 6 });
    const api = fc.constantFrom('messages', 'chat', 'responses', 'gemini');
    const property = fc.property(api, fc.array(event, { maxLength: 4 }), (name, events) => {
      const { used } = read(name, sse(...events));
      if (used)
        expect(
          used.some(({ input, cacheRead, cacheWrite, output }) => input || cacheRead || cacheWrite || output),
        ).to.equal(true);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('thinking in a stream that is cut', () => {
  /** A number among the events is a wait of that many seconds. */
  function outputOf(api, events, mostOutput = 128_000) {
    const reader = new ReplyReader(api, false);
    let now = 0;
    reader.tally.thinking = new ThinkingClock(() => now);
    for (const event of events) {
      if (typeof event === 'number') now += event * 1000;
      else reader.push(Buffer.from(sse(event)));
    }
    return reader.tally.used(LIKELY_INPUT, mostOutput).used[0].output;
  }
  const block = (type) => ({ type: 'content_block_start', index: 0, content_block: { type } });
  const [begun, words] = [start({ input_tokens: 5 }), 'x'.repeat(40)];

  it('is charged by its time, up to the limit of the request', () => {
    expect(outputOf('messages', [begun, block('thinking'), 30])).to.equal(6000);
    expect(outputOf('messages', [begun, block('thinking'), 30], 1000)).to.equal(1000);
    expect(outputOf('messages', [begun, block('thinking'), 30, delta({ text: words }), 60])).to.equal(6010);
    const item = { type: 'reasoning' };
    const reasons = [{ type: 'response.output_item.added', item }, 5, { type: 'response.output_item.done', item }];
    const says = { type: 'response.output_text.delta', delta: words };
    expect(outputOf('responses', [...reasons, says, 60, ...reasons, says])).to.equal(2020);
  });

  it('is not seen in a short wait, or one outside a thinking block, and gives way to a final count', () => {
    expect(outputOf('messages', [begun, block('thinking'), 1, delta({ text: words })])).to.equal(10);
    expect(outputOf('messages', [begun, 30, delta({ text: words }), 30])).to.equal(10);
    expect(outputOf('messages', [begun, block('thinking'), 30, end({ output_tokens: 7 })])).to.equal(7);
  });
});
