import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { BrokerApi } from '../../../broker/worker/api.ts';
import { Client, Refusal, Unreachable } from '../../../broker/worker/client.ts';
import { connect } from '../../../broker/worker/command.ts';
import { failure } from './rig.ts';
import { scriptedBroker } from './scripted-broker.ts';

const OK = [200, { seq: 7 }];
const PAUSED = [503, { code: 'unavailable', error: 'The box is paused.' }];

/** The commands use the client's methods and retries over another transport. */
const CLIENTS = {
  'the client': (options) => new Client(options),
  'a command': (options) => new BrokerApi(connect(options)),
};

for (const [name, make] of Object.entries(CLIENTS)) describe(`${name}, when things go wrong`, () => faults(make));

function faults(make) {
  let broker = scriptedBroker(() => OK);
  afterEach(() => broker.close());

  async function clientOf(reply, options = {}) {
    broker.close();
    broker = scriptedBroker(reply);
    await broker.listen();
    return make({ socket: broker.socket, ...options });
  }

  const writes = {
    step: (box) => box.step('one'),
    cost: (box) => box.cost({ cents: 1, what: 'model' }),
    call: (box) => box.call('example.spend', { cents: 1 }),
    ask: (box) => box.ask('May I?'),
    reportCall: (box) => box.reportCall('Bash', {}),
    reportResult: (box) => box.reportResult('k', { ok: true }),
  };
  for (const [name, write] of Object.entries(writes)) {
    it(`sends ${name} again with the same key after a 503 and a lost answer`, async () => {
      await write(await clientOf((_, count) => [PAUSED, 'drop', OK][count - 1]));
      const [first, ...others] = broker.requests;
      expect(JSON.parse(first.body).key).to.be.a('string');
      expect(others).to.deep.equal([first, first]);
    });
  }

  for (const [status, code] of [
    [400, 'bad_request'],
    [409, 'conflict'],
    [413, 'too_large'],
    [429, 'over_quota'],
  ]) {
    it(`never retries ${status}`, async () => {
      const box = await clientOf(() => [status, { code, error: 'No.' }]);
      expect(await failure(box.step('one')))
        .to.be.instanceOf(Refusal)
        .and.include({ code, message: 'No.' });
      expect(broker.requests).to.have.length(1);
    });
  }

  it('retries a batch after a 503, but not after a lost answer', async () => {
    const box = await clientOf((_, count) => [PAUSED, 'drop', OK][count - 1]);
    expect(await failure(box.steps([{ text: 'one' }])))
      .to.be.instanceOf(Unreachable)
      .and.include({ maybeWritten: true });
    expect(broker.requests).to.have.length(2);
  });

  it('holds a batch until the broker is back', async () => {
    broker = scriptedBroker(() => OK);
    const sending = make({ socket: broker.socket }).steps([{ text: 'one' }]);
    const impatient = await failure(make({ socket: broker.socket, retryMs: 0 }).step('two'));
    expect(impatient).to.be.instanceOf(Unreachable).and.include({ maybeWritten: false });
    await broker.listen();
    expect(await sending).to.deep.equal({ seq: 7 });
    expect(broker.requests).to.have.length(1);
  });

  it('gives up on a paused box with the reason', async () => {
    const box = await clientOf(() => PAUSED, { retryMs: 30 });
    expect(await failure(box.step('one'))).to.include({ code: 'unavailable', message: 'The box is paused.' });
  });

  for (const [when, answer] of [
    ['an answer', 'hang'],
    ['the next try', PAUSED],
    ['a person', [200, { pending: true }]],
  ]) {
    it(`stops waiting for ${when} when its signal aborts`, async () => {
      const controller = new AbortController();
      const reason = new Error('Enough.');
      const box = await clientOf(() => {
        setImmediate(() => controller.abort(reason));
        return answer;
      });
      expect(await failure(box.ask('May I?', { signal: controller.signal }))).to.equal(reason);
    });
  }

  it('leaves no listener on a signal', async () => {
    const { signal } = new AbortController();
    await (await clientOf((_, count) => ['drop', OK][count - 1])).step('one', undefined, { signal });
    expect(getEventListeners(signal, 'abort')).to.deep.equal([]);
  });
}
