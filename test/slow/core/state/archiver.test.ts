// Archives on a running box.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Ledger, wholeLog } from '../../../../scripts/torture/ledger.ts';
import { boxes, expectRefusal, folders, needsRoot, ok, until } from '../../../support.ts';

describe('a box that archives', () => {
  const { make, start } = boxes();
  const makeFolder = folders();
  const archive = async (box) => ok(await box.api('POST', '/api/archive')).archive;
  const forget = (box) => rmSync(join(box.home, 'cache'), { recursive: true, force: true });

  it('does so at the size in its policy, under writers and a search, and keeps their keys', async () => {
    const box = make();
    writeFileSync(join(box.home, 'policy.json'), '{"archiveBytes":20000}');
    await box.start();
    const task = await box.spawn();
    const keyed = ok(await task.post('/step', { text: 'keyed', key: 'k' }));
    const ledger = new Ledger();
    let isDone = false;
    const writers = ['a', 'b'].map(async (writer) => {
      for (let n = 0; !isDone; n++) {
        const { text, seq } = ok(await task.post('/step', { text: `${writer} ${n} ${'x'.repeat(300)}` }));
        ledger.acknowledged.set(text, seq);
      }
    });
    await until('three archives', async () => {
      expect(ok(await box.api('GET', '/api/log?q=KEYED'))).to.eql([keyed]);
      return ok(await box.api('GET', '/api/archives')).archives.length >= 3;
    });
    isDone = true;
    await Promise.all(writers);
    rmSync(join(box.home, 'policy.json'));
    await box.restart();

    ledger.judge(wholeLog(box.home));
    expect(ok(await task.post('/step', { text: 'keyed', key: 'k' }))).to.eql(keyed);
    const [{ file, neededBy }] = ok(await box.api('GET', '/api/archives')).archives;
    expect(neededBy).to.eql([task.id]);
    const [whole, one] = await Promise.all([box.cli(['verify']), box.cli(['verify', file])]);
    expect([whole.code, one.code], whole.stdout + one.stderr).to.eql([0, 0]);

    rmSync(file);
    await box.stop();
    const refusal = await box.start().catch((error) => error.message);
    expect(refusal).to.include(`${file} is missing, and has lines of task ${task.id}`);
    await box.start('--accept-damage');
    await task.waitForState('failed');
  });

  it('reports a failure to archive only while the size in its policy is reached', async () => {
    const box = await start();
    const policy = join(box.home, 'policy.json');
    writeFileSync(join(box.home, 'archive'), 'a file where the folder belongs');
    writeFileSync(policy, '{"archiveBytes":1}');
    await (await box.spawn()).finish();
    const isTold = async () => (await box.cli(['archive', '--list'])).stdout.includes('archiveBytes is reached');
    await until('the problem', isTold);
    writeFileSync(policy, '{"archiveBytes":1000000}');
    await until('the problem to go', async () => !(await isTold()));
  });

  it('says which lines are missing wherever it would have read them, and a reader goes on after them', async () => {
    const folder = makeFolder();
    const [app, seen] = [join(folder, 'seen.mjs'), join(folder, 'seen')];
    const reader = `{ name: 'seen', read: ({ seq }, box) => appendFileSync('${seen}', seq + ' ' + box.id + '\\n') }`;
    writeFileSync(
      app,
      `import { appendFileSync } from 'node:fs'; export default { name: 'seen', logReaders: [${reader}] };`,
    );
    const box = await start({ apps: [app] });
    const task = await box.spawn({ title: 'Old' });
    ok(await task.post('/step', { text: 'old step' }));
    ok(await task.post('/cost', { cents: 7, what: 'x' }));
    await task.finish({ ok: true, summary: 'All done' });
    const head = (await box.cli(['head'])).stdout;
    const { file, last, neededBy } = await archive(box);
    expect([neededBy, await archive(box), (await box.cli(['head'])).stdout]).to.eql([[], undefined, head]);
    const rows = () => readFileSync(seen, 'utf8').trim().split('\n');
    await until('the reader', () => rows().length === last);
    const [, id] = rows()[0].split(' ');
    renameSync(file, join(folder, 'away'));

    for (const lost of ['cache', 'cursors']) {
      await box.stop();
      rmSync(join(box.home, lost), { recursive: true });
      await box.start();
      const { seq } = ok(await box.api('POST', '/api/notes', { track: 'mine', data: lost }));
      await until('the reader', () => rows().includes(`${seq} ${id}`));
    }
    const notes = await until('a note', async () => {
      const found = ok(await box.api('GET', '/api/log?q=taken+away'));
      return found.length > 0 && found;
    });
    expect(notes.map(({ data }) => data)).to.eql([{ skipped: 'seen', first: 1, last }]);
    expect(await task.now()).to.include({ title: 'Old', state: 'done', summary: 'All done', costCents: 7 });
    expect(ok(await box.api('GET', '/api/cost?by=task'))).to.eql([{ key: task.id, cents: 7 }]);
    const commands = [
      ['log'],
      ['log', '--grep', 'old step'],
      ['quota', task.id],
      ['verify'],
      ['verify', '--allow-missing', '--head', head],
    ];
    const results = await Promise.all(commands.map((args) => box.cli(args)));
    expect(results.map(({ code }) => code)).to.eql([0, 0, 0, 1, 0]);
    for (const { stdout, stderr } of results) expect(stdout + stderr).to.include(`Lines 1-${last} are missing`);
    expect((await box.api('GET', `/api/tasks/${task.id}`)).headers['boxlog-missing-lines']).to.equal(`1-${last}`);

    renameSync(join(folder, 'away'), file);
    expect((await box.cli(['archive', '--list'])).stdout).to.include('restart the core');
    await box.restart();
    expect(ok(await box.api('GET', '/api/log?q=old+step'))).to.have.length(1);
  });

  it('does not offer an archive for taking away while a reader has yet to get through it', async () => {
    const folder = makeFolder();
    const [app, gate] = [join(folder, 'late.mjs'), join(folder, 'gate')];
    const reader = `{ name: 'late', read: () => void readFileSync('${gate}') }`;
    writeFileSync(
      app,
      `import { readFileSync } from 'node:fs'; export default { name: 'late', logReaders: [${reader}] };`,
    );
    const box = await start({ apps: [app] });
    await (await box.spawn()).finish();
    expect((await box.cli(['archive'])).stdout).to.include('It must stay until it is read by late.');
    const { archives } = JSON.parse((await box.cli(['archive', '--list', '--json'])).stdout);
    expect(archives[0]).to.deep.include({ neededBy: [], unreadBy: ['late'] });
    writeFileSync(gate, '');
    const isOffered = async () => (await box.cli(['archive', '--list'])).stdout.includes('may be taken away');
    await until('the reader', isOffered, 60_000);
  });

  it('names a damaged archive in the read that meets it, and still notices that its own file was replaced', async () => {
    const box = await start();
    await (await box.spawn()).finish();
    const { file } = await archive(box);
    writeFileSync(file, readFileSync(file).fill(0, 40, 60));
    for (const path of ['/api/log', '/api/log?q=done'])
      expectRefusal(await box.api('GET', path), 503, /jsonl\.gz is damaged/);
    ok(await box.api('POST', '/api/notes', { track: 'mine', data: 1 }));
    renameSync(join(box.home, 'log.jsonl'), join(box.home, 'moved'));
    await until('a rescue', () => readdirSync(box.home).some((name) => /^log\.displaced-[^.]+\.\d+Z$/.test(name)));
  });

  describe('with confined tasks', () => {
    needsRoot('confining tasks');

    it('keeps layers, and changes to keep or undo, with no archive and no cache', async () => {
      const box = await start({ isolated: true });
      const folder = makeFolder();
      mkdirSync(join(box.home, 'workspaces', 'w'));
      const run = async (script: string, spec: object) => {
        const task = await box.spawn({ command: ['sh', '-ec', script], ...spec });
        expect((await task.ended()).state, script).to.equal('done');
        if ('folder' in spec) await task.waitForEvent({ type: 'keep' });
        return task;
      };
      const [kept, pending] = [await run('echo a > kept', { folder }), await run('echo b > pending', { folder })];
      ok(await box.api('POST', `/api/tasks/${kept.id}/keep`, {}));
      await run('echo layer > layer', { workspace: 'w' });
      await archive(box);
      await box.crash();
      rmSync(join(box.home, 'archive'), { recursive: true });
      forget(box);
      await box.start();

      ok(await box.api('POST', '/api/prune', {}));
      await run('test -f layer', { workspace: 'w' });
      ok(await box.api('POST', `/api/tasks/${pending.id}/keep`, {}));
      ok(await box.api('POST', `/api/tasks/${kept.id}/undo`, {}));
      expect(readdirSync(folder)).to.eql(['pending']);
    });
  });
});
