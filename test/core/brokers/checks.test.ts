import { once } from 'node:events';
import { Socket } from 'node:net';
import { expect } from 'chai';
import { checkAndOutline, checkFields, checkText } from '../../../core/brokers/check-fields.ts';
import { checkHead } from '../../../core/brokers/checks.ts';
import { Requests } from '../../../core/brokers/requests.ts';
import { socketPair } from '../../../core/system/libc.ts';
import { encodeFrames } from '../../../shared/link/frames.ts';
import { Link } from '../../../shared/link/link.ts';
import { until } from '../../support.ts';

describe('what the core takes from a broker', () => {
  const fields = (type, text) => () => checkFields(type, Buffer.from(text));

  it("is only a worker's own fields, each once", () => {
    fields('task.step', '"text":"a","data":{"type":"keep","seq":1},"key":"k"')();
    fields('tool.result', '"key":"k","ok":false,"error":"e","reported":true')();
    for (const [type, text] of [
      ['task.step', '"text":"a","type":"approval.answered"'],
      ['task.step', '"text":"a","t\\u0079pe":"note"'],
      ['task.step', '"text":"a","task":"tother"'],
      ['task.step', '"text":"a"},{"seq":9'],
      ['task.step', '"text":"a","text":"b"'],
      ['task.step', '"text":"a",'],
      ['task.step', '"text":7'],
      ['task.step', `"text":"","data":${'['.repeat(200)}${']'.repeat(200)}`],
      ['task.step', ''],
      ['cost', '"cents":-5,"what":"w"'],
      ['cost', '"cents":5,"what":"w","metered":true'],
      ['tool.call', '"key":"k","tool":"pay","input":1'],
      ['tool.call', '"key":"k","tool":"pay","input":1,"reported":false'],
      ['tool.result', '"key":"k","ok":true,"reported":true,"cents":1'],
      ['question', '"question":"q","id":"t.budget.pay:0"'],
    ]) {
      expect(fields(type, text), text).to.throw(/fields that a worker's/);
    }
  });

  it('is checked alike when it is large, and outlined for the reducer', () => {
    const pad = 'x'.repeat(5000);
    const body = Buffer.from(`"text":"${pad}","key":"k"\n"text":"a","data":{"pad":"${pad}","summary":true}`);
    expect(checkAndOutline(['task.step', 'task.step'], body)).to.eql([
      '{"key":"k"}',
      '{"text":"a","data":{"summary":true}}',
    ]);
    expect(() => checkAndOutline(['task.step'], Buffer.from(`"text":"${pad}","seq":1`))).to.throw(/fields that/);
  });

  it('is text that stays on its line', () => {
    for (const bytes of ['"a":\r1', '"a":\n1', [0x22, 0xff, 0x22]]) {
      expect(() => checkText(Buffer.from(bytes), 'none')).to.throw(/break a line/);
    }
  });

  it('is a message that it knows', () => {
    const append = { op: 'append', id: 1, type: 'cost', keys: [], version: 0, masks: 0 };
    checkHead(append);
    for (const head of [
      { ...append, type: 'note' },
      { ...append, masks: 'x' },
      { op: 'toString' },
      { op: 'pong', id: 1 },
      {},
    ]) {
      expect(() => checkHead(head), JSON.stringify(head)).to.throw(/does not know/);
    }
  });

  it('stops while the broker leaves its replies unread, and goes on once it reads', async () => {
    const [ours, theirs] = socketPair();
    const broker = new Socket({ fd: theirs }).pause();
    let served = 0;
    const serve = async () => ({ outcome: { is: 'json' }, body: `${served++}`.padEnd(50_000) });
    const link = new Link(ours, { message: (head, body) => requests.receive(head, body), close() {} });
    const requests = new Requests({ quota: { usedBytes: 0 } }, link, { service: { serve }, journal: {} }, () => {});
    broker.write(
      encodeFrames(Array.from({ length: 500 }, (_, id) => ({ head: JSON.stringify({ op: 'task', id }), body: '' }))),
    );
    await until('the socket to fill', () => link.socket.writableNeedDrain);
    for (let turn = 0; turn < 1000; turn++) await new Promise(setImmediate);
    expect(served).to.be.below(50);
    expect(link.socket.writableLength).to.be.below(200_000);
    broker.resume();
    await until('every reply', () => served === 500);
    await once(broker.end(), 'close');
  });
});
