import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import fc from 'fast-check';
import { type Document, documentOf } from '../../../core/apps/elastic/document.ts';
import app from '../../../core/apps/elastic/index.ts';
import { listen } from './listen.ts';
import { failureOf, MemoryBox } from './memory-box.ts';

// The answers that a healthy cluster never gives. test/services/elastic.test.ts has the rest.
describe('the elastic reader', () => {
  let server: Awaited<ReturnType<typeof listen>>;
  let box: MemoryBox;
  let stored: Document[];
  let statusOf: (document: Document) => number;
  let largestBytes: number;
  let authorization: string | undefined;

  beforeEach(async () => {
    stored = [];
    statusOf = () => 201;
    largestBytes = Number.POSITIVE_INFINITY;
    server = await listen(async (request, response) => {
      authorization = request.headers.authorization;
      const body = await text(request);
      if (body.length > largestBytes) return response.writeHead(413).end('<h1>Too large</h1>');
      const documents = body.split('\n').filter((_, at) => at % 2 === 1);
      const items = documents.map((line) => {
        const document = JSON.parse(line);
        const status = statusOf(document);
        if (status === 201) stored.push(document);
        return { create: { status, error: status === 201 ? undefined : { type: 'some_exception', reason: line } } };
      });
      response.end(JSON.stringify({ items }));
    });
    box = new MemoryBox(app, { ELASTIC_URL: server.url });
    for (const text of ['one', 'two', 'three']) box.append('task.step', { text });
  });
  afterEach(() => server.close());

  it('sends again only the items that a busy cluster turned away', async () => {
    const refusals = [429, 503];
    statusOf = ({ seq }) => (seq === 2 && refusals.shift()) || 201;
    await box.feed();
    expect(stored.map(({ seq }) => seq)).to.eql([1, 3, 2]);
  });

  it('splits a request that is too large, and ships the hash of an event that is too large alone', async () => {
    box.append('task.step', { text: 'x'.repeat(5000) });
    largestBytes = 1500;
    await box.feed();
    expect(stored.map(({ seq, line }) => [seq, line])).to.eql(
      box.lines.map((l, at) => [at + 1, at === 3 ? undefined : l]),
    );
    expect((await box.notes()).map((note) => note.refused)).to.eql([[{ seq: 4, error: 'request_too_large' }]]);
  });

  for (const status of [400, 403]) {
    it(`stays where it is, quoting no payload, while every document gets a ${status}`, async () => {
      statusOf = () => status;
      expect(await failureOf(box.feed())).to.equal(`The search cluster answered ${status} (some_exception).`);
      expect(await box.notes()).to.eql([]);
    });
  }

  it('does not take the 200 of some other server for success', async () => {
    const other = await listen((_, response) => response.end('{}'));
    box.vault.ELASTIC_URL = other.url;
    expect(await failureOf(box.feed()).finally(other.close)).to.match(/Check ELASTIC_URL/);
  });

  it('signs in with a password or an API key', async () => {
    Object.assign(box.vault, { ELASTIC_USER: 'box', ELASTIC_PASSWORD: 'correct horse' });
    await box.feed();
    expect(authorization).to.equal(`Basic ${btoa('box:correct horse')}`);
    box.vault.ELASTIC_API_KEY = 'aWQ6a2V5';
    box.position = 0;
    await box.feed();
    expect(authorization).to.equal('ApiKey aWQ6a2V5');
  });

  it('refuses an address with a password in it, and never quotes the address', async () => {
    for (const url of ['http://box:hunter2@127.0.0.1:1', 'box:hunter2@127.0.0.1:1', 'http://box:hunter2@']) {
      box.vault.ELASTIC_URL = url;
      expect(await failureOf(box.feed()))
        .to.match(/^ELASTIC_URL /)
        .and.not.to.include('hunter2');
    }
  });
});

describe('an elastic document', () => {
  it('has fields for the model, the host reached, and the cost that counts', () => {
    const of = (event) => documentOf('box', event, JSON.stringify(event));
    expect(of({ type: 'cost', cents: 2, model: 'm', metered: true })).to.include({ cents: 2, model: 'm' });
    expect(of({ type: 'cost', cents: 2, reported: true }).cents).to.equal(undefined);
    expect(of({ type: 'net.allowed', host: 'example.com:443' }).destination).to.equal('example.com:443');
  });

  it('keeps a text whole that is read in many slices', () => {
    const event = { seq: 1, text: 'a "b" 😀\u0001\\'.repeat(40_000) };
    expect([...documentOf('box', event, JSON.stringify(event)).text].join('')).to.equal(`{seq:1,text:${event.text}}`);
  });

  it("holds a step's text as it was written, however the line escapes or spaces it", () => {
    const unit = fc.oneof(fc.constantFrom('"', '\\', '\n', 'u', '\u2028'), fc.string({ unit: 'binary', maxLength: 1 }));
    const property = fc.property(fc.string({ unit }), fc.integer({ min: 1, max: 2000 }), (piece, times) => {
      const event = { seq: 1, text: piece.repeat(times) };
      const line = `${JSON.stringify(event, null, '\t').replaceAll('\n', '')}\r`;
      expect([...documentOf('box', event, line).text].join('')).to.include(event.text);
    });
    fc.assert(property, { seed: 1 });
  });
});
