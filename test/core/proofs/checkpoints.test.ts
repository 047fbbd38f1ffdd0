import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { boxes, chained, expectRefusal, folders, logPath, logText, ok } from '../../support.ts';
import { pathOf, proofOf, rootOf } from './rfc6962.ts';
import { checkpoint, linesOf, note, remove } from './rig.ts';

describe('checkpoints', () => {
  const { make, start } = boxes();
  const makeFolder = folders();

  it('cover every line, those of an older version too, with proofs between them', async () => {
    const box = make();
    fs.writeFileSync(
      logPath(box),
      chained(Array.from({ length: 700 }, (_, data) => ({ type: 'note', track: 'old', data }))),
    );
    await box.start();
    const first = await checkpoint(box);
    await note(box);
    const second = await checkpoint(box);
    const lines = linesOf(box);
    expect([first.size, second.size, second.origin]).to.eql([700, 701, first.origin]);
    expect(second.checkpoint.split('\n').slice(0, 4)).to.eql([first.origin, '701', rootOf(lines), '']);
    expect((await box.cli(['checkpoint'])).stdout).to.equal(second.checkpoint);
    expect((await box.cli(['checkpoint', '--key'])).stdout).to.equal(`${second.key}\n`);
    const hashes = pathOf(32, lines.slice(0, 700));
    expect(ok(await box.api('GET', '/api/proofs/inclusion?seq=33&size=700'))).to.eql({ index: 32, size: 700, hashes });
    expect(ok(await box.api('GET', '/api/proofs/consistency?from=700')).hashes).to.eql(proofOf(700, lines));
    for (const query of ['inclusion', 'inclusion?seq=9&size=8', 'inclusion?seq=1&size=702', 'consistency?from=9&to=8'])
      expectRefusal(await box.api('GET', `/api/proofs/${query}`), 400);
    for (const seq of [0, 702]) expectRefusal(await box.api('GET', `/api/proofs/inclusion?seq=${seq}`), 404);

    const keyFile = join(box.home, 'signing.key');
    expect(fs.statSync(keyFile).mode & 0o777).to.equal(0o600);
    expect(logText(box) + box.output).not.to.include(fs.readFileSync(keyFile, 'utf8').split('\n')[1]);
  });

  it('begin with an empty log, and cover all that was acknowledged while others write', async () => {
    const box = await start();
    expect(await checkpoint(box)).to.include({ size: 0, root: rootOf([]) });
    const signed = await Promise.all(
      Array.from({ length: 30 }, async () => ({ seq: (await note(box)).seq, ...(await checkpoint(box)) })),
    );
    for (const { seq, size, root } of signed) {
      expect(size).to.be.at.least(seq);
      expect(root).to.equal(rootOf(linesOf(box).slice(0, size)));
    }
  });

  it('let verify tell the signed log from a shortened or rewritten one', async () => {
    const box = await start();
    for (const data of ['a', 'b', 'c']) await note(box, data);
    const { checkpoint: signed, key } = await checkpoint(box);
    await note(box);
    const folder = makeFolder();
    let files = 0;
    const verify = (log: string, text = signed, given = key) => {
      const [logFile, file] = [log, text].map((contents) => {
        fs.writeFileSync(join(folder, String(++files)), contents);
        return join(folder, String(files));
      });
      return box.cli(['verify', logFile as string, '--checkpoint', file as string, '--key', given]);
    };
    const renewed = ok(await box.api('POST', '/api/checkpoint/origin')).key;
    const log = logText(box);
    const cases = [
      [verify(log), 0, /holds for the log's first 3 lines/],
      [verify(log, `\ufeff${signed.replaceAll('\n', ' \r\n')}\r\n`), 0, /holds/],
      [verify(`${linesOf(box).slice(0, 2).join('\n')}\n`), 1, /covers 3 lines, and the log has 2/],
      [verify(chained(Array(4).fill({ type: 'note', track: 'x', data: 1 }))), 1, /not those that were signed/],
      [verify(log, signed.replace('\n3\n', '\n2\n')), 1, /was changed since/],
      [verify(log, signed, renewed), 1, /same box signed the checkpoint, but for the origin/],
    ] as const;
    for (const [result, code, says] of cases) {
      expect((await result).stdout).to.match(says);
      expect((await result).code).to.equal(code);
    }
  });

  it('keep their origin through crashes, the loss of the tree, and archives that are taken away', async () => {
    const box = await start();
    for (let n = 0; n < 5; n++) await note(box);
    const lines = linesOf(box);
    expect((await box.cli(['archive'])).code).to.equal(0);
    await note(box);
    const { origin } = await checkpoint(box);
    await box.crash();
    remove(box, 'cache', 'proofs/tree', ...fs.readdirSync(join(box.home, 'archive')).map((name) => `archive/${name}`));
    await box.start();
    await note(box);
    lines.push(...linesOf(box));
    const signed = await checkpoint(box);
    expect(signed).to.include({ origin, size: lines.length, root: rootOf(lines) });
    expect(ok(await box.api('GET', '/api/proofs/inclusion?seq=6')).hashes).to.eql(pathOf(5, lines));
    expectRefusal(await box.api('GET', '/api/proofs/consistency?from=3'), 404, /lines 1 to 5/);
    const file = join(makeFolder(), 'checkpoint');
    fs.writeFileSync(file, signed.checkpoint);
    expect((await box.cli(['verify', '--checkpoint', file, '--key', signed.key])).stdout).to.include(
      '5 were taken away',
    );
  });

  it('get a new origin if the tree is made anew from a log that was edited under the core', async () => {
    const box = await start();
    for (const data of ['first', 'second', 'third', 'fourth']) await note(box, data);
    const { origin } = await checkpoint(box);
    fs.writeFileSync(logPath(box), logText(box).replace('second', 'edited'), { flag: 'r+' });
    fs.truncateSync(join(box.home, 'proofs/tree'));
    ok(await box.api('GET', '/api/proofs/inclusion?seq=1'));
    expect((await checkpoint(box)).origin).not.to.equal(origin);
  });

  it('are refused, with the box at work and the file untouched, while the key is damaged', async () => {
    const box = make();
    fs.writeFileSync(join(box.home, 'signing.key'), 'half a key');
    await note(await box.start());
    expectRefusal(await box.api('GET', '/api/checkpoint'), 409, /signing.key is not an Ed25519 private key/);
    expect(fs.readFileSync(join(box.home, 'signing.key'), 'utf8')).to.equal('half a key');
    remove(box, 'signing.key');
    expect((await checkpoint(box)).size).to.equal(1);
  });
});
