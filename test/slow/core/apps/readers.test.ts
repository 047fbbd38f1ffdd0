import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { boxes, chained, HIDDEN, logPath, logText, ok, readLog, until } from '../../../support.ts';

const notes = (count, data = 0) => Array.from({ length: count }, () => ({ type: 'note', track: 'ops', data }));
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

describe('log readers', () => {
  const { make } = boxes();

  /** A box with this log, whose one app has these readers. They call `tell(value)`, and `told(box)` lists the values. */
  function boxWith(readers: string, events = notes(3)) {
    const box = make({ vault: { READER_KEY: 'reader-0123456789', OTHER: 'other' } });
    writeFileSync(logPath(box), chained(events));
    mkdirSync(join(box.home, 'apps'));
    const source = `import { appendFileSync } from 'node:fs';
      const tell = (value) => appendFileSync(process.env.BOX_HOME + '/told', JSON.stringify(value) + '\\n');
      let tries = 0;
      export default { name: 'watch', secrets: ['READER_KEY'], logReaders: [${readers}] };`;
    writeFileSync(join(box.home, 'apps/watch.mjs'), source, { mode: 0o600 });
    return box;
  }
  const toldPath = (box) => join(box.home, 'told');
  const told = (box) =>
    existsSync(toldPath(box))
      ? readFileSync(toldPath(box), 'utf8')
          .trimEnd()
          .split('\n')
          .map((line) => JSON.parse(line))
      : [];
  const lag = async (box, name = 'r') => (await box.metrics())[`boxlog_reader_lag_events{reader="${name}"}`];
  const caughtUp = (box) => until('the reader', async () => (await lag(box)) === 0);
  const addNote = async (box) => ok(await box.api('POST', '/api/notes', { track: 'ops', data: 1 }));
  const EACH = "{ name: 'r', read: (event) => tell(event.seq) }";

  it('get a large event whole, or only the members that they name', async () => {
    const tellParts = 'read: (event, box) => tell([Object.keys(event).sort().join(), box.line(event).length > 1e5])';
    for (const [fields, names] of [
      ['undefined', 'at,data,prev,seq,track,type'],
      ["['track']", 'at,prev,seq,track,type'],
    ]) {
      const box = await boxWith(
        `{ name: 'r', fields: ${fields}, ${tellParts} }`,
        notes(1, Array(50_000).fill({})),
      ).start();
      await caughtUp(box);
      expect(told(box)).to.eql([[names, true]]);
    }
  });

  it('can start a task, which names their app and no person', async () => {
    const box = await boxWith(`{ name: 'r', async read({ seq }, box) {
      if (seq === 1) await box.start({ title: 7 }).catch((error) => tell(error.message));
      if (seq === 2) tell((await box.start({ title: 'Nightly', source: 'timer' })).id);
    } }`).start();
    await until('the task', () => told(box).length === 2);
    const [refusal, task] = told(box);
    expect(refusal).to.match(/"title"/);
    expect((await box.events({ type: 'task.created' }))[0]).to.deep.include({
      task,
      app: 'watch',
      who: { trigger: 'timer' },
    });
  });

  it('get every event in order from the first, and go on from their position after a crash', async () => {
    const box = await boxWith(EACH).start();
    await addNote(box);
    await caughtUp(box);
    await box.crash();
    await box.start();
    await addNote(box);
    await caughtUp(box);
    expect(told(box)).to.eql(range(1, 5));
  });

  it('get again the event that a crash cut off, and delay nobody while they wait', async () => {
    const stuck =
      "{ name: 'stuck', read(event) { tell(event.seq); if (event.seq === 2) return new Promise(() => {}); } }";
    const box = await boxWith(`${stuck}, { name: 'r', read() {} }`).start();
    await addNote(box);
    await caughtUp(box);
    expect(await lag(box, 'stuck')).to.equal(3);
    await box.restart();
    await until('the repeat', () => told(box).length === 3);
    expect(told(box)).to.eql([1, 2, 2]);
  });

  it('get batches bounded in events and bytes, with no gap', async () => {
    const events = [...notes(6000), ...notes(6, 'x'.repeat(375e3)), ...notes(1, 'x'.repeat(2e6)), ...notes(2)];
    const box = await boxWith(
      "{ name: 'r', readBatch: (events) => tell(events.map(({ seq }) => seq)) }",
      events,
    ).start();
    await caughtUp(box);
    expect(told(box).flat()).to.eql(range(1, events.length));
    expect(told(box).map(({ length }) => length)).to.eql([5000, 1002, 2, 2, 1, 2]);
  });

  it('are tried again at the event that threw, and their error is shown scrubbed', async () => {
    const flaky = `{ name: 'r', read(event, box) {
      tell(event.seq);
      if (event.seq === 2 && tries++ === 0) throw new Error('down ' + box.secret('READER_KEY'));
    } }`;
    const box = await boxWith(flaky).start();
    await until('the warning', () => box.output.includes(`down ${HIDDEN}`));
    expect(ok(await box.api('GET', '/api/status')).readers).to.eql([
      { name: 'r', lagEvents: 2, error: `down ${HIDDEN}` },
    ]);
    await caughtUp(box);
    expect(told(box)).to.eql([1, 2, 2, 3]);
  });

  const cursor = (box) => join(box.home, 'cursors/r');
  const HARMS = {
    'is unreadable': (box) => writeFileSync(cursor(box), '\0'.repeat(500)),
    'is a folder': (box) => {
      rmSync(cursor(box));
      mkdirSync(cursor(box));
    },
    'is past the end of a restored log': (box) => writeFileSync(logPath(box), chained(notes(2))),
    'belongs to another log': (box) => writeFileSync(logPath(box), chained(notes(5, 'other'))),
  };
  for (const [what, harm] of Object.entries(HARMS)) {
    it(`start again, and say so, if their position ${what}`, async () => {
      const box = await boxWith(EACH).start();
      await caughtUp(box);
      await box.stop();
      harm(box);
      rmSync(toldPath(box));
      await box.start();
      const { seq } = await box.waitForEvent({ track: 'apps', data: { restarted: 'r' } });
      await caughtUp(box);
      expect(told(box)).to.eql(range(1, seq));
      await until('the warning', () => box.output.includes('starts again from the first event'));
    });
  }

  it('are given stored lines, tasks, notes and only declared secrets', async () => {
    const reader = `{ name: 'r', async read(event, box) {
      if (event.type !== 'task.step') return;
      await box.note({ key: box.secret('READER_KEY') }, event.task);
      let refused;
      try { box.secret('OTHER'); } catch (error) { refused = error.message; }
      tell({ id: box.id, line: box.line(event), title: box.task(event.task).title, notes: await box.notes(event.task), refused });
    } }`;
    const box = await boxWith(reader).start();
    const task = await box.spawn({ title: 'watched' });
    const { text: line } = await task.post('/step', '{"text":"a","data":9007199254740993}');
    const [first] = await until('the reader', () => told(box).length > 0 && told(box));
    expect(first).to.deep.include({ line, title: 'watched', notes: [{ key: HIDDEN }] });
    expect(first.refused).to.match(/did not declare OTHER/);
    expect(readLog(box).at(-1)).to.include({ type: 'note', track: 'watch', task: task.id });
    await box.restart();
    ok(await task.post('/step', { text: 'b' }));
    await until('the second step', () => told(box).at(-1).line !== line);
    expect(told(box).at(-1).id)
      .to.equal(first.id)
      .and.match(/^[0-9a-f]{16}$/);
    expect(logText(box)).not.to.include('reader-0123456789');
  });
});
