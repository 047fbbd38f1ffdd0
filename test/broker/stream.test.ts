import { once } from 'node:events';
import { expect } from 'chai';
import { HIDDEN, logText, ok, sharedBox, until } from '../support.ts';
import { exchange, openStream, rawPost, statusesIn } from './raw.ts';

const outcomes = (answers) => answers.map(({ code, text }) => code ?? text);
const textsOf = async (task) => outcomes(await task.events('task.step'));

describe('POST /stream', () => {
  const box = sharedBox();

  it('answers each line with its stored event, and goes on past those that it refuses', async () => {
    const task = await box.spawn({ quota: { stepBytes: 100 } });
    const { sending, answers } = await openStream(task.socket, { expect: '100-continue' });
    const atLimit = `{"text":"${'x'.repeat(89)}"}`;
    sending.write(`\ufeff{"text":"é","task":"tother"}\r\n\r\n \t\n{\n[]\n{"text":5}\n${atLimit}\r\n${atLimit} \n`);
    const first = await answers(6);
    expect(outcomes(first)).to.eql(['é', 'bad_request', 'bad_request', 'bad_request', 'x'.repeat(89), 'too_large']);
    sending.write('y'.repeat(101));
    expect(outcomes(await answers(1)), 'before the line has ended').to.eql(['too_large']);
    sending.end('{"text":"rest of the long line"}\n{"text":"last"}');
    expect([first[0], first[4], ...(await answers())]).to.eql(await task.events('task.step'));
    expect(await textsOf(task)).to.have.length(3);
  });

  it('keeps the order of lines among replays, conflicts, large steps and a quota that runs out', async () => {
    const task = await box.spawn({ quota: { stepBytes: 400_000, totalBytes: 500_000 } });
    const old = ok(await task.post('/step', { text: 'old', key: 'old' }));
    const { send, answers } = await openStream(task.socket);
    const large = { text: 'large', data: 'x'.repeat(300_000), key: 'large' };
    const many = Array.from({ length: 600 }, (_, n) => ({ text: `${n}`, key: n % 2 ? `${n}` : undefined }));
    const twice = { text: 'twice', key: 'twice' };
    send({ text: 'a' }, { text: 'old', key: 'old' }, twice, twice, { ...twice, text: 'other' }, large, { text: 'b' });
    send(large, { ...large, key: 'too much' }, ...many);
    const all = await answers(609);
    const start = ['a', 'old', 'twice', 'twice', 'conflict', 'large', 'b', 'large', 'over_quota'];
    expect(outcomes(all)).to.eql([...start, ...outcomes(many)]);
    expect([all[1], all[3], all[7]]).to.eql([old, all[2], all[5]]);
    expect(await task.events('task.step')).to.eql([old, all[0], all[2], all[5], all[6], ...all.slice(9)]);
  });

  it('takes each line that still fits the quota, and more once that is raised', async () => {
    const task = await box.spawn({ quota: { totalBytes: 1000 } });
    const { send, answers } = await openStream(task.socket);
    const data = 'x'.repeat(400);
    send({ text: 'a', data }, { text: 'b', data }, { text: 'c' });
    expect(outcomes(await answers(3))).to.eql(['a', 'over_quota', 'c']);
    ok(await box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 2000 }));
    send({ text: 'b', data });
    expect(outcomes(await answers(1))).to.eql(['b']);
  });

  it('hides a secret that was added while lines were on their way, and keeps their order', async () => {
    const task = await box.spawn();
    const { brokerPid } = await task.now();
    const { sending, send, answers } = await openStream(task.socket);
    const value = 'plum-8842-stone';
    const numbers = Array.from({ length: 300 }, (_, n) => n);
    process.kill(brokerPid, 'SIGSTOP');
    send(...numbers.map((n) => ({ text: `${n} ${value}` })));
    await new Promise((sent) => sending.write('\n', sent));
    const adding = box.api('PUT', '/api/vault/LATE_KEY', { value });
    await until('the new secret', () => logText(box).includes('LATE_KEY')).finally(() =>
      process.kill(brokerPid, 'SIGCONT'),
    );
    ok(await adding);
    const expected = numbers.map((n) => `${n} ${HIDDEN}`);
    expect(outcomes(await answers(300))).to.eql(expected);
    expect(await textsOf(task)).to.eql(expected);
  });

  it('outlasts a pause, and breaks off when its task ends', async () => {
    const task = await box.spawn();
    const { response, send, answers } = await openStream(task.socket);
    ok(await box.api('POST', '/api/pause', {}));
    send({ text: 'a' }, { text: 'b' });
    const whilePaused = await answers(2);
    ok(await box.api('POST', '/api/resume', {}));
    send({ text: 'c' });
    expect(outcomes([...whilePaused, ...(await answers(1))])).to.eql(['unavailable', 'unavailable', 'c']);
    await task.finish({ ok: false });
    expect(await answers()).to.eql([]);
    expect(response.complete).to.equal(false);
    expect(await textsOf(task)).to.eql(['c']);
  });

  it('drops a line that a broken connection cut off, and may stand among pipelined requests', async () => {
    const task = await box.spawn();
    const { brokerPid } = await task.now();
    const { sending, answers } = await openStream(task.socket);
    sending.write('{"text":"whole"}\n{"text":"cut off"}');
    await answers(1);
    await once(sending.socket.destroy(), 'close');
    const requests = ['/step', '/stream', '/stream'].map((path, n) => rawPost(path, `{"text":"${n}"}`));
    expect(statusesIn(await exchange(task.socket, requests.join('')))).to.eql([200, 200, 200]);
    expect(await textsOf(task)).to.eql(['whole', '0', '1', '2']);
    expect(await task.now()).to.include({ brokerPid });
  });
});
