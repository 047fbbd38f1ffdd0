// What holds for the built-in apps' dealings with their services, whichever app it is.
import { request } from 'node:http';
import { expect } from 'chai';
import { exportResponse } from '../../../shared/otlp/protobuf.ts';
import { boxes, cleanups, logText, ok, until } from '../../support.ts';
import { listen } from './listen.ts';
import { MockWitness } from './witness-server.ts';

const TOKEN = 'q7Zr2mXk9Lp4Vb8Nc3Ws6Yd1';
/** The token stands across the 300th character, where the apps shorten a service's words. */
const ECHO = `${'Refused. '.repeat(32)}${TOKEN} is not known.`;

describe("the built-in apps' services", () => {
  const defer = cleanups();
  const { start } = boxes();

  async function serve(handler) {
    const { url, close } = await listen(handler);
    defer(close);
    return url;
  }

  it("include a witness that only the machine's proxy reaches", async () => {
    const witness = new MockWitness('witness.example/one');
    defer(() => witness.close());
    const [key, url] = (await witness.listen()).split(' ');
    const proxy = await serve((asked, response) => {
      const onward = request(new URL(new URL(asked.url).pathname, url), { method: asked.method });
      asked.pipe(onward).on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode)));
    });
    const vault = { WITNESSES: `${key} http://witness.invalid/prefix` };
    const box = await start({ vault, env: { http_proxy: proxy, no_proxy: '', NO_PROXY: '' } });
    const own = ok(await box.api('GET', '/api/checkpoint/key'));
    witness.logs.set(own.origin, own.key);
    ok(await box.api('POST', '/api/apps/witness', { enabled: true }));
    expect((await box.waitForEvent({ track: 'witness' })).data.witnesses).to.eql(['witness.example/one']);
  });

  it('leave no start of a secret in a note, if a long reason holds one', async () => {
    const reply = exportResponse.encode({ partialSuccess: { rejectedSpans: 1, errorMessage: ECHO } }).finish();
    const url = await serve((_, response) => response.end(reply));
    const box = await start({ vault: { OTEL_EXPORTER_OTLP_ENDPOINT: url, TRACES_TOKEN: TOKEN }, apps: ['otlp'] });
    await (await box.spawn()).finish();
    expect((await box.waitForEvent({ track: 'otlp' })).data.reason).to.include('Refused.');
    expect(logText(box)).not.to.include(TOKEN.slice(0, 8));
  });

  it("leave no start of a secret in a reader's error, if a long answer holds one", async () => {
    const url = await serve((_, response) => response.writeHead(500).end(ECHO));
    const box = await start({ vault: { SPACETIME_URL: url, SPACETIME_TOKEN: TOKEN }, apps: ['spacetime'] });
    await box.spawn();
    const error = await until('an error', async () => ok(await box.api('GET', '/api/status')).readers[0].error);
    expect(error).to.include('answered 500 (Refused.');
    expect(error + box.output).not.to.include(TOKEN.slice(0, 8));
  });
});
