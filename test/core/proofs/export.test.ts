import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import fc from 'fast-check';
import { checkExport } from '../../../core/proofs/export/check.ts';
import { bytesOf, jsonStringOf } from '../../../core/proofs/export/exact-text.ts';
import { verdictOf } from '../../../core/proofs/log-check.ts';
import { parseVerifier } from '../../../core/proofs/note.ts';
import { realDisk } from '../../../core/system/disk.ts';
import { expectRefusal, folders, logText, needsRoot, ok, sha256, sharedBox } from '../../support.ts';
import { pathOf } from './rfc6962.ts';

/** Checks these bytes as `boxlog verify` does. */
function verdictOn(contents: string | Buffer, key: string, folder: string) {
  fs.writeFileSync(join(folder, 'checked'), contents);
  const file = realDisk.open(join(folder, 'checked'), 'read');
  const verdict = verdictOf(() => checkExport(file, { log: parseVerifier(key, 'log', 'It'), witnesses: [] }));
  file.close();
  return verdict;
}

describe('an export', () => {
  const box = sharedBox();
  const makeFolder = folders();
  let folder: string;
  let key: string;
  let id: string;
  let written: string;
  // biome-ignore lint/suspicious/noExplicitAny: the tests bend it out of shape
  let [own, other]: any[] = [];
  const check = (contents: string | Buffer) => verdictOn(contents, key, folder);

  before(async () => {
    folder = makeFolder();
    const [task, neighbour] = [await box.spawn(), await box.spawn({ title: 'private' })];
    id = task.id;
    for (const step of ['alpha', 'é🚲"\\\u2028'.repeat(4000), 'gamma']) {
      ok(await task.post('/step', { text: step }));
      ok(await neighbour.post('/step', { text: 'private' }));
    }
    ok(await task.post('/report/call', { key: 'large', tool: 'x', input: '🚲é\\'.repeat(60_000) }));
    await Promise.all([task.finish(), neighbour.finish()]);
    key = ok(await box.api('GET', '/api/checkpoint/key')).key;
    expect((await box.cli(['export', id, join(folder, 'task.json')])).code).to.equal(0);
    written = fs.readFileSync(join(folder, 'task.json'), 'utf8');
    own = JSON.parse(written);
    other = ok(await box.api('GET', `/api/tasks/${neighbour.id}/export`));
  });

  it("has the task's lines as stored, a proof for each, and nothing of other tasks", () => {
    const log = logText(box)
      .split('\n')
      .slice(0, Number(own.checkpoint.split('\n')[1]));
    const indexes = [...log.keys()].filter((index) => JSON.parse(log[index] as string).task === id);
    expect(own.lines).to.eql(indexes.map((index) => log[index]));
    expect(own.proofs).to.eql(indexes.map((index) => ({ index, hashes: pathOf(index, log) })));
    const seqs = sha256(indexes.map((index) => `${index + 1}\n`).join(''));
    expect(own.statement).to.include(`\ntask ${id}\nseqs ${indexes.length} ${seqs}\npatch ${sha256('')}\n\n`);
    expect(written).not.to.include('private').and.not.include(other.task);
    expect(fs.statSync(join(folder, 'task.json')).mode & 0o777).to.equal(0o600);
  });

  it('is checked with no box, by a key or a file that holds it', async () => {
    const file = join(folder, 'task.json');
    fs.writeFileSync(join(folder, 'key'), `\ufeff${key}\r\n`);
    fs.writeFileSync(join(folder, 'bad.json'), written.replace('alpha', 'omega'));
    const verify = (...args: string[]) => box.cli(['--home', join(folder, 'none'), 'verify', ...args]);
    const [good, bad, keyless] = await Promise.all([
      verify(file, '--key', join(folder, 'key')),
      verify(join(folder, 'bad.json'), '--key', key),
      verify(file),
    ]);
    expect([good.code, bad.code, keyless.code]).to.eql([0, 1, 1]);
    expect(good.stdout).to.include(`OK: These are all ${own.lines.length} lines of task ${id}`);
    expect(bad.stdout).to.match(/^FAILED: .*does not fit its proof/);
    expect(keyless.stderr).to.include('Add --key');
  });

  it('holds however a JSON tool or an editor saved it', () => {
    const sorted = Object.fromEntries(Object.entries(own).sort().reverse());
    const ascii = written.replace(/[^\0-~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
    for (const saved of [JSON.stringify(sorted, null, 2), ascii, `\ufeff${written.replaceAll('\n', '\r\n')}\r\n`])
      expect(check(saved)).to.include({ ok: true });
  });

  it('fails if anything was changed, added or left out', () => {
    const both = (change: (list: unknown[], name: string) => unknown[]) => ({
      lines: change(own.lines, 'lines'),
      proofs: change(own.proofs, 'proofs'),
    });
    const changes: [object, RegExp][] = [
      [both((list) => list.toSpliced(2, 1)), /added or left out/],
      [both((list) => list.slice(0, -1)), /added or left out/],
      [both(() => []), /added or left out/],
      [both((list) => list.toSpliced(2, 0, list[2])), /repeated/],
      [both((list) => list.toReversed()), /out of order/],
      [both((list, name) => [...list.slice(0, 1), other[name].at(-1)]), /is not of task/],
      [{ lines: own.lines.slice(0, -1) }, /left out/],
      [{ lines: [...own.lines, own.lines[0]] }, /a line was added/],
      [{ lines: own.lines.with(0, `${own.lines[0]} `) }, /does not fit its proof/],
      [{ lines: own.lines.map((line: string) => JSON.parse(line)) }, /not a whole export/],
      [{ proofs: own.proofs.with(0, null) }, /not a whole export/],
      [{ patch: 'diff' }, /patch is not the one/],
      [{ patch: null }, /patch is not the one/],
      [{ patch: undefined }, /has no "patch"/],
      [{ statement: other.statement }, /another task/],
      [{ statement: own.checkpoint }, /not about an export/],
      [{ statement: own.statement.replace('seqs', 'Seqs') }, /was changed since/],
      [{ checkpoint: own.statement }, /not in the form/],
      [{ verdict: 'fine' }, /member that the box did not write/],
    ];
    for (const [change, says] of changes) {
      const verdict = check(JSON.stringify({ ...own, ...change }));
      expect(verdict.message).to.match(says);
      expect(verdict.ok).to.equal(false);
    }
    const twice = written.replace('"statement"', '"lines":["forged"],"statement"');
    for (const saved of [twice, `${written}{}`, written.slice(0, 5000), written.slice(0, -3)])
      expect(check(saved)).to.include({ ok: false });
  });

  it('replaces no file but an export, and names a task that is not there', async () => {
    const refused = await box.cli(['export', id, join(box.home, 'log.jsonl')]);
    expect(refused.stderr).to.include('exists, and is not an export');
    expectRefusal(await box.api('GET', '/api/tasks/t0000000000/export'), 404);
  });

  it('works from an archive, and is refused once that is taken away', async () => {
    expect((await box.cli(['archive'])).code).to.equal(0);
    const again = await box.api('GET', `/api/tasks/${id}/export`);
    expect(ok(again).lines).to.eql(own.lines);
    expect(check(again.text)).to.include({ ok: true });
    await box.stop();
    for (const name of fs.readdirSync(join(box.home, 'archive'))) fs.rmSync(join(box.home, 'archive', name));
    await box.start();
    expectRefusal(await box.api('GET', `/api/tasks/${id}/export`), 404, /put back .*\.jsonl\.gz/);
  });

  it('carries any bytes as text, wherever they are cut', async () => {
    const piece = fc.oneof(
      fc.uint8Array({ maxLength: 3 }),
      fc.constantFrom(...[...Buffer.from('é€🚲')].map((byte) => [byte])),
      fc.constant('🚲é'),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(piece), async (pieces) => {
        const parts = pieces.map((each) => Buffer.from(each as string));
        expect(bytesOf(JSON.parse(`"${await text(jsonStringOf(parts))}"`))).to.eql(Buffer.concat(parts));
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe('the export of a task that changed a folder', () => {
  needsRoot('a view of a folder');
  const box = sharedBox({ isolated: true });
  const makeFolder = folders();

  it('has the very bytes of its patch, and no patch once its files are pruned', async () => {
    const [folder, scratch] = [makeFolder(), makeFolder()];
    const command = ['sh', '-c', String.raw`printf 'caf\351\n' > latin; seq 60000 > long; exit 1`];
    const task = await box.spawn({ folder, command });
    await task.ended();
    const { key } = ok(await box.api('GET', '/api/checkpoint/key'));
    const reply = await box.api('GET', `/api/tasks/${task.id}/export`);
    expect(verdictOn(reply.text, key, scratch)).to.include({ ok: true });
    expect(verdictOn(reply.text.replace('+59999', '+59990'), key, scratch).message).to.include('patch is not the one');
    execFileSync('git', ['apply'], { cwd: scratch, input: bytesOf(ok(reply).patch) });
    expect(fs.readFileSync(join(scratch, 'latin'), 'latin1')).to.equal('café\n');

    ok(await box.api('POST', '/api/prune', { unkept: true }));
    const pruned = await box.api('GET', `/api/tasks/${task.id}/export`);
    expect(ok(pruned).patch).to.equal(null);
    expect(verdictOn(pruned.text, key, scratch).message).to.include('It has no patch');
  });
});
