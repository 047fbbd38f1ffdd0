import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import app from '../../../core/apps/notify/index.ts';
import { inert } from '../../../core/apps/notify/message.ts';
import { NotifyReader } from '../../../core/apps/notify/reader.ts';
import { boxes, cleanups, logText, until } from '../../support.ts';
import { listen } from './listen.ts';
import { failureOf, MemoryBox } from './memory-box.ts';

describe('the notify app', () => {
  const { start } = boxes();
  const later = cleanups();

  /** Answers with `statuses` in turn, and then with 200. */
  async function webhook(...statuses) {
    const taken = [];
    const server = await listen(async (request, response) => {
      const body = await json(request);
      response.statusCode = statuses.shift() ?? 200;
      if (response.statusCode === 200) taken.push({ ...body, path: request.url });
      response.end('ok');
    });
    later(() => server.close());
    return { taken, vault: { NOTIFY_WEBHOOK: `${server.url}/hook/made-up?x=1` } };
  }

  it('tells of a pending approval and of a new failure, and of nothing that is over', async () => {
    const { taken, vault } = await webhook();
    const box = await start({ vault, env: { BOX_APPROVAL_WAIT_MS: '20' } });
    await (await box.spawn()).finish({ ok: false, error: 'history' });
    const task = await box.spawn({ title: 'Renew' });
    await task.post('/ask', { key: 'closed', question: 'Closed?' });
    await box.approve();
    await task.post('/ask', { key: 'open', question: 'Open?', costCents: 900 });
    await box.api('POST', '/api/apps/notify', { enabled: true });
    await until('the approval', () => taken.length === 1);
    await task.finish({ ok: false, error: 'No money.' });
    await until('the failure', () => taken.length === 2);
    expect(taken[0].text).to.include(`${task.id} (Renew) waits`).and.include('The task asks: Open?\nAmount: 900');
    expect(taken[1].text).to.include('failed: No money.');
    expect(taken[1].event).to.eql((await task.events('task.state')).at(-1));
    expect(taken[1].path).to.equal('/hook/made-up?x=1');
    expect(logText(box)).not.to.include('made-up');
  });

  it('goes on after a failure without repeating, and sends the envelope of an event that is refused', async () => {
    const { taken, vault } = await webhook(200, 503, 413);
    const [box, reader] = [new MemoryBox(app, vault), new NotifyReader()];
    for (const text of ['one', 'two']) box.append('note', { track: 'security', data: {}, text });
    expect(await failureOf(box.feed(reader))).to.include('answered 503');
    await box.feed(reader);
    expect(taken.map(({ text, event }) => [text.slice(-3), event.truncated])).to.eql([
      ['one', undefined],
      ['two', true],
    ]);
  });

  it("keeps a task's words from being a mention, a link or a line of their own", () => {
    const words =
      '<!channel> @everyone <at>Ada</at> &lt; [pay](//x) https://evil.example www.evil.example\n*ok* ||x|| ~town';
    expect(inert(words, 500)).not.to.match(/[<>&@*|~\n]|\]\(|:\/\/|\w\.\w/);
    const plain = 'Exit code 3: DB_HOST took 2.5 s (see [a vault key]).';
    expect(inert(plain, 500)).to.equal(plain);
  });
});
