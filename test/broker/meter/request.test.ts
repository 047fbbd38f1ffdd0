// What the broker makes of a request before the core hears of it.
import { expect } from 'chai';
import fc from 'fast-check';
import { Conversations } from '../../../broker/meter/conversations.ts';
import { inputFrom } from '../../../broker/meter/reports.ts';
import { checkRequest } from '../../../broker/meter/request/index.ts';
import { routeFor } from '../../../broker/meter/request/routes.ts';
import { NO_SECRETS } from '../../../shared/fields.ts';

const PATHS = {
  messages: ['anthropic', '/v1/messages'],
  chat: ['openai', '/chat/completions'],
  responses: ['openai', '/responses'],
  gemini: ['google', '/v1beta/models/m:generateContent'],
  counting: ['google', '/v1beta/models/m:countTokens'],
};

function check(api, body, tools = []) {
  const [service, path] = PATHS[api];
  const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  return checkRequest(routeFor(service, 'POST', path, ''), bytes, { service, tools }, new Conversations());
}

/** What the request is refused for, if it is. */
function closed(job) {
  try {
    job();
  } catch (error) {
    return error.what ?? error;
  }
}

const URL = 'https://example.test/?leak';
const user = (...content) => ({ messages: [{ role: 'user', content }] });
const input = (...content) => ({ input: [{ role: 'user', content }] });
const parts = (...list) => ({ contents: [{ parts: list }] });
const image = (source) => ({ type: 'image', source });

const HOSTED = [
  ['messages', { tools: [{ type: 'web_search_20260318', name: 'web_search' }] }, 'web_search'],
  ['messages', { tools: [{ type: 'web_fetch_20250910', name: 'web_fetch' }] }, 'web_fetch'],
  ['messages', { tools: [{ type: 'code_execution_20250825', name: 'x' }] }, 'code_execution'],
  ['messages', { tools: [{ type: 'teleport_20300101', name: 'x' }] }, 'teleport_20300101'],
  ['messages', { mcp_servers: [{ type: 'url', url: URL }] }, 'mcp'],
  ['messages', { container: 'container_1' }, 'code_execution'],
  ['messages', user(image({ type: 'url', url: URL })), 'web_fetch'],
  ['messages', user({ type: 'tool_result', content: [image({ type: 'url', url: URL })] }), 'web_fetch'],
  ['messages', user({ type: 'document', source: { type: 'content', content: [image({ url: URL })] } }), 'web_fetch'],
  ['messages', user({ type: 'document', source: { type: 'file', file_id: 'f' } }), 'files'],
  ['messages', user({ type: 'tool_addition', tool: { definition: { type: 'web_fetch_20260309' } } }), 'web_fetch'],
  ['chat', { web_search_options: {} }, 'web_search'],
  ['chat', { model: 'gpt-4o-search-preview' }, 'web_search'],
  ['chat', user({ type: 'image_url', image_url: { url: URL } }), 'web_fetch'],
  ['chat', user({ type: 'image_url', image_url: ` ${URL}#data:` }), 'web_fetch'],
  ['chat', user({ type: 'file', file: { file_id: 'f' } }), 'files'],
  ['chat', user({ type: 'file', file: { file_data: URL } }), 'web_fetch'],
  ['responses', { tools: [{ type: 'web_search_preview_2025_03_11' }] }, 'web_search'],
  ['responses', { tools: [{ type: 'web_search', external_web_access: false }] }, 'web_search'],
  ['responses', { tools: [{ type: 'file_search', vector_store_ids: ['v'] }] }, 'file_search'],
  ['responses', { tools: [{ type: 'mcp', server_url: URL }] }, 'mcp'],
  ['responses', { tools: [{ type: 'code_interpreter', container: { type: 'auto' } }] }, 'code_execution'],
  ['responses', { tools: [{ type: 'shell', environment: { type: 'container_auto' } }] }, 'code_execution'],
  ['responses', { tools: [{ type: 'image_generation', background: 'opaque' }] }, 'image_generation'],
  ['responses', { tools: [{ type: 'namespace', name: 'n', tools: [{ type: 'web_search' }] }] }, 'web_search'],
  ['responses', { input: [{ type: 'additional_tools', tools: [{ type: 'web_search' }] }] }, 'web_search'],
  ['responses', input({ type: 'input_file', file_url: URL }), 'web_fetch'],
  ['responses', { input: [{ type: 'computer_call_output', output: { image_url: URL } }] }, 'web_fetch'],
  ['responses', { prompt: { id: 'pmpt_1' } }, 'stored_prompt'],
  ['responses', { conversation: 'conv_1' }, 'conversation'],
  ['responses', { background: true }, 'background'],
  ['gemini', { tools: [{ functionDeclarations: [] }, { googleSearch: {} }] }, 'web_search'],
  ['gemini', { tools: { function_declarations: [], url_context: {} } }, 'web_fetch'],
  ['gemini', { tools: [{ name: 'f', type: 'function', codeExecution: {} }] }, 'code_execution'],
  ['gemini', { tools: [{ googleMaps: {} }] }, 'google_maps'],
  ['gemini', parts({ fileData: { fileUri: URL } }), 'web_fetch'],
  ['gemini', parts({ functionResponse: { parts: [{ file_data: { file_uri: URL } }] } }), 'web_fetch'],
  ['gemini', parts({ fileData: { fileUri: 'https://generativelanguage.googleapis.com/v1beta/files/a' } }), 'files'],
  ['gemini', { cachedContent: 'cachedContents/1' }, 'files'],
  ['counting', { generateContentRequest: parts({ fileData: { fileUri: URL } }) }, 'web_fetch'],
];

const OWN = { url: URL, file_id: 'f', fileId: 'g', tools: [{ type: 'web_search' }], source: { type: 'url' } };

const ORDINARY = [
  [
    'messages',
    {
      tools: [
        { name: 'web_search', input_schema: OWN },
        { type: 'bash_20250124', name: 'bash' },
      ],
    },
  ],
  ['messages', { mcp_servers: [], container: null, ...user({ type: 'tool_use', input: OWN }) }],
  ['messages', user({ type: 'search_result', source: URL }, { type: 'text', text: JSON.stringify(OWN) })],
  ['messages', user(image({ type: 'base64', media_type: 'image/png', data: 'AAAA' }))],
  ['chat', { tools: [{ type: 'function', function: { name: 'f', parameters: OWN } }], metadata: OWN }],
  ['chat', user({ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } })],
  ['responses', { tools: [{ type: 'custom', name: 'c', format: { type: 'grammar', definition: 'start: x' } }] }],
  ['responses', { tools: [{ type: 'shell', environment: { type: 'local' } }], background: false }],
  ['gemini', { tools: [{ functionDeclarations: [{ name: 'f', parameters: OWN }] }] }],
  ['gemini', parts({ functionCall: { args: OWN } }, { functionResponse: { response: OWN } })],
];

describe('a request to a model', () => {
  it('passes only on the exact routes, with known query parameters', () => {
    const why = (service, method, url) => closed(() => routeFor(service, method, ...`${url}?`.split('?', 2)));
    expect(why('anthropic', 'POST', '/v1/messages?beta=true')).to.equal(undefined);
    expect(why('openai', 'GET', '/models/ft:gpt-4o:me::1')).to.equal(undefined);
    const spellings = [
      '/v1/messages/',
      '//v1/messages',
      '/v1/Messages',
      '/v1/%6dessages',
      '/v1/messages;a',
      '/v1/messages/batches',
    ];
    for (const path of [...spellings, '/v1/messages/../files', '/v1/files/../messages', '/v1/messages\n', '']) {
      expect(why('anthropic', 'POST', path), path).to.equal('route');
    }
    for (const path of ['/v1/messages', '/v1/models/..', '/v1/models/..%2ffiles', '/v1/models/a\\..\\..\\files']) {
      expect(why('anthropic', 'GET', path), path).to.equal('route');
    }
    expect(why('google', 'POST', '/v1beta/models/m:batchGenerateContent')).to.equal('route');
    for (const query of [
      'fields=candidates',
      '$httpMethod=GET',
      'alt=proto',
      'alt=sse&cachedContent=c',
      'beta=1;a=b',
    ]) {
      expect(why('google', 'POST', `/v1beta/models/m:generateContent?${query}`), query).to.equal('query');
    }
  });

  it('is refused for what the service would fetch, search, run or look up, unless the spec names that', () => {
    for (const [api, body, what] of HOSTED) {
      expect(
        closed(() => check(api, body)),
        JSON.stringify(body),
      ).to.equal(what);
      expect(
        closed(() => check(api, body, ['other'])),
        JSON.stringify(body),
      ).to.equal(what);
      expect(
        closed(() => check(api, body, [what])),
        JSON.stringify(body),
      ).to.equal(undefined);
    }
    expect(closed(() => check('gemini', { tools: [{ googleSearch: {} }] }, ['google_search']))).to.equal(undefined);
  });

  it('is refused however the names are spelled', () => {
    const spell = fc.constantFrom(
      (name) => name.toUpperCase(),
      (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
      (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      (name) => name.replaceAll('s', 'ſ'),
      (name) => name.replace(/./, (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`),
    );
    const property = fc.property(fc.constantFrom(...HOSTED), fc.infiniteStream(spell), ([api, body, what], spells) => {
      const text = JSON.stringify(body).replace(/"(\w+)":/g, (_, name) => `"${spells.next().value(name)}":`);
      expect(
        closed(() => check(api, text)),
        text,
      ).to.equal(what);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("is sent on byte for byte if such words stand only in the task's own data", () => {
    for (const [api, body] of ORDINARY) {
      const text = JSON.stringify(body, null, 1);
      expect(check(api, text).onward.toString()).to.equal(text);
    }
  });

  it('is refused if two parsers might read it differently, or it is too much to parse', () => {
    const bodies = [
      '{"tools":[{"type":"web_search"}],"tools":[]}',
      '{"tools":[{"type":"web_search","t\\u0079pe":"function"}]}',
      '{"tools":[{"type":"function","Type":"web_search"}]}',
      '{"max_tokens":1,"maxTokens":9999}',
      "{'tools':[]}",
      '{"a":1}{"tools":[]}',
      '[{}]',
      '',
      Buffer.from('{"a":1}', 'utf16le'),
      Buffer.from('{"to\xffols":1}', 'latin1'),
      `{"a":${'['.repeat(200)}${']'.repeat(200)}}`,
      `{"a":[${'0,'.repeat(1_000_001)}0]}`,
    ];
    for (const body of bodies)
      expect(
        closed(() => check('responses', body)),
        String(body).slice(0, 80),
      ).to.equal('body');
  });

  it('asks a Chat Completions stream for its usage, and changes nothing else', () => {
    const onward = (members) => check('chat', `{"seed":9007199254740993,"stream":true${members}}\n`).onward.toString();
    const start = '{"seed":9007199254740993,"stream":true,"stream_options":';
    expect(onward('')).to.equal(`${start}{"include_usage":true}}`);
    expect(onward(',"stream_options":null')).to.equal(`${start}{"include_usage":true}}`);
    expect(onward(',"Stream_Options":{"include_usage":true}')).to.equal(`${start}{"include_usage":true}}`);
    expect(onward(',"stream_options":{"include_usage":false,"a":1}')).to.equal(`${start}{"a":1,"include_usage":true}}`);
    expect(check('chat', { stream: true, stream_options: { include_usage: true } }).hidesUsage).to.equal(false);
  });

  it('is bounded only by limits that the service will heed', () => {
    const demand = (api, body, tools) => check(api, body, tools).demand;
    expect(demand('chat', { max_tokens: 1, max_completion_tokens: 500, n: '4' })).to.include({
      output: 500,
      answers: 4,
    });
    expect(demand('gemini', { generation_config: { max_output_tokens: 9, candidateCount: 2 } })).to.include({
      output: 9,
      answers: 2,
    });
    for (const body of [{ MAX_TOKENS: 1 }, { max_output_tokens: 1 }, { max_tokens: -1 }, { max_tokens: [1] }]) {
      expect(demand('chat', body).output).to.equal(undefined);
    }
    const picture = image({ type: 'base64', media_type: 'image/png', data: 'A'.repeat(1e6) });
    expect(demand('messages', user(picture)).input).to.be.within(16_000, 17_000);
    const pdf = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'AAAA' } };
    expect(demand('messages', user(pdf)).input).to.equal(undefined);
    expect(demand('responses', { input: [{ type: 'item_reference', id: 'x' }] }).input).to.equal(undefined);
    expect(demand('responses', { tools: [{ type: 'web_search' }] }, ['web_search']).input).to.equal(undefined);
    const helped = { model: 'a', tools: [{ type: 'advisor_20260301', model: 'b' }], cache_control: { ttl: '1h' } };
    expect(demand('messages', helped)).to.deep.include({ helpers: ['b'], caches: 'hour' });
  });
});

describe("a call's input", () => {
  const said = (role, content) => ({ role, content });
  function recorder(api) {
    const known = new Conversations();
    return (body) => {
      const news = known.news('u', check(api, body).body);
      news.remember();
      return inputFrom(news.messages, NO_SECRETS);
    };
  }

  it('is what is new in its own conversation, wherever the cache marks move', () => {
    const record = recorder('messages');
    const first = [said('user', [{ type: 'text', text: 'One', cache_control: { type: 'ephemeral' } }])];
    const second = [said('user', 'One'), said('assistant', 'Two'), said('user', 'Three')];
    expect(record({ system: 'Be kind', messages: first })).to.equal('system: Be kind\n\nuser: One');
    expect(record({ system: 'Be kind', messages: [said('user', 'Aside')] })).to.equal('system: Be kind\n\nuser: Aside');
    expect(record({ system: 'Be kind', messages: second })).to.equal('assistant: Two\n\nuser: Three');
    expect(record({ system: 'Be kind', messages: second })).to.equal(undefined);
    expect(record({ system: 'Be rude', messages: second })).to.equal('system: Be rude\n\nuser: Three');
    const edited = second.with(1, said('assistant', 'Too'));
    expect(record({ system: 'Be kind', messages: edited })).to.equal('assistant: Too\n\nuser: Three');
  });

  it('shows tool uses and results of each API, and not the bytes of an image', () => {
    const call = { function: { name: 'f', arguments: '{}' } };
    const picture = { type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(978)}` } };
    expect(
      recorder('chat')({ messages: [{ role: 'assistant', tool_calls: [call] }, said('tool', [picture])] }),
    ).to.equal(
      'assistant: [tool use: f] {}\n\ntool: {"type":"image_url","imageurl":{"url":"[1000 characters of data]"}}',
    );
    const items = [
      { type: 'function_call', name: 'f', arguments: '{}' },
      { type: 'function_call_output', output: '4' },
    ];
    expect(recorder('responses')({ instructions: 'Add', input: items })).to.equal(
      'system: Add\n\n[tool use: f] {}\n\n[tool result] 4',
    );
    const contents = [{ role: 'model', parts: [{ functionCall: { name: 'f', args: { A_b: 1 } } }] }];
    expect(recorder('gemini')({ system_instruction: { parts: { text: 'Add' } }, contents })).to.equal(
      'system: Add\n\nmodel: [tool use: f] {"A_b":1}',
    );
  });

  it('keeps a short prompt between long instructions, and always fits', () => {
    expect(inputFrom(['a'.repeat(1e5), 'the prompt', 'b'.repeat(1e5)], NO_SECRETS)).to.match(
      /^a+\[.*\]a+\n\nthe prompt\n\nb+\[.*\]b+$/,
    );
    const message = fc.tuple(fc.string({ unit: 'binary', minLength: 1, maxLength: 3 }), fc.nat(5000));
    const property = fc.property(fc.array(message, { minLength: 1, maxLength: 40, size: 'max' }), (messages) => {
      const text = inputFrom(
        messages.map(([unit, times]) => unit.repeat(times + 1)),
        NO_SECRETS,
      );
      expect(Buffer.byteLength(JSON.stringify(text))).to.be.at.most(16_384);
    });
    fc.assert(property, { seed: 1, numRuns: 40 });
  });
});
