import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { peakMb } from '../../../../scripts/bench/measure.ts';
import { GIB, MIB, STREAM_BACKLOG_BYTES } from '../../../../shared/limits.ts';
import { openStream, rawPost, statusesIn } from '../../../broker/raw.ts';
import { ok, sharedBox, until } from '../../../support.ts';

const MOST_GROWTH_MB = 120;

async function pour(sending, piece: Buffer, bytes: number) {
  for (let sent = 0; sent < bytes; sent += piece.length) if (!sending.write(piece)) await once(sending, 'drain');
}

describe('the bounds of a stream', () => {
  const box = sharedBox();

  async function watched(quota = {}) {
    const task = await box.spawn({ quota: { totalBytes: GIB, ...quota } });
    const { brokerPid } = await task.now();
    const before = peakMb(brokerPid);
    return { task, expectBounded: () => expect(peakMb(brokerPid) - before).to.be.below(MOST_GROWTH_MB) };
  }

  it('hold for a line of 500 MiB', async () => {
    const { task, expectBounded } = await watched({ stepBytes: 10 * MIB });
    const { sending, answers } = await openStream(task.socket);
    await pour(sending, Buffer.alloc(MIB, 'x'), 500 * MIB);
    sending.end('\n{"text":"after"}');
    expect((await answers()).map(({ code, text }) => code ?? text)).to.eql(['too_large', 'after']);
    expectBounded();
  });

  for (const [what, line] of [
    ['steps', `{"text":"${'x'.repeat(1000)}"}\n`],
    ['refused lines', 'x\n'],
  ]) {
    it(`hold for a client that sends ${what} and reads nothing, which later gets every answer`, async () => {
      const { task, expectBounded } = await watched();
      const { sending, answers } = await openStream(task.socket);
      const count = what === 'steps' ? 40_000 : 300_000;
      sending.end(line.repeat(count));
      const refused = async () => (await box.api('GET', '/api/status')).json.refused.bad_request ?? 0;
      const progress = async () => (what === 'steps' ? ok(await task.get('/quota')).usedBytes : 70 * (await refused()));
      await until('answers to pile up', async () => (await progress()) > STREAM_BACKLOG_BYTES / 2, 60_000);
      for (let n = 0; n < 200; n++) ok(await task.post('/step', { text: 'on another connection' }));
      expect(await progress()).to.be.below(2 * STREAM_BACKLOG_BYTES);
      expect(await answers()).to.have.length(count);
      expectBounded();
    });
  }

  it('let a stream outlast the time in which any other body must arrive', async () => {
    const task = await box.spawn();
    const { send, answers } = await openStream(task.socket);
    const slow = connect(task.socket);
    slow.write(rawPost('/step', '{"text":"never whole"}').slice(0, -1));
    expect(statusesIn(await text(slow))).to.eql([408]);
    send({ text: 'still open' });
    expect(await answers(1)).to.eql(await task.events('task.step'));
  });
});
