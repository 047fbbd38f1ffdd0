import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { sha256 } from '../core/apps/memory-box.ts';
import { OpenSearch } from './elastic-server.ts';
import { CATCH_UP_MS, shipped } from './readers.ts';

describe('two boxes that ship to one OpenSearch', () => {
  let server: OpenSearch;
  const boxes: TestBox[] = [];
  const logOf = (box) => join(box.home, 'log.jsonl');
  const linesOf = (box) => readFileSync(logOf(box), 'utf8').trimEnd().split('\n');

  before(async () => {
    server = new OpenSearch();
    await server.start();
    for (const _ of [1, 2]) boxes.push(await startBox({ vault: { ELASTIC_URL: server.url }, apps: ['elastic'] }));
  });
  after(async () => {
    for (const box of boxes) await box.close();
    await server?.close();
  });

  it('miss nothing and ship nothing twice when the cluster and a core die in the middle', async () => {
    const tasks = await Promise.all(boxes.map((box) => box.spawn()));
    async function write(phase) {
      const steps = Array.from({ length: 1000 }, (_, n) => ({ text: `${phase} ${n}` }));
      for (const task of tasks) expect((await task.post('/steps', steps)).status).to.equal(200);
    }
    await write('before');
    await shipped(boxes, server);
    await write('in flight');
    await server.kill();
    await write('during');
    await boxes[0].crash();
    await boxes[0].start();
    await server.start();
    await write('after');
    await shipped(boxes, server);

    const { hits } = await server.request('POST', '/boxlog/_search', { size: 10_000, _source: ['hash'] });
    expect(hits.hits.map((hit) => hit._source.hash).sort()).to.eql(boxes.flatMap(linesOf).map(sha256).sort());
    expect(hits.hits.length).to.be.above(8000);
  });

  it('are both searched from either, with control characters spelled out', async () => {
    for (const box of boxes) await (await box.spawn()).post('/step', { text: 'a rare \x1b[2J walrus' });
    await shipped(boxes, server);
    const matches = JSON.parse((await boxes[0].cli(['search', 'Walrus', 'rare', '--json'])).stdout);
    expect(matches.map(({ box }) => box)).to.eql(boxes.map((box) => sha256(linesOf(box)[0]).slice(0, 16)).reverse());
    const { stdout } = await boxes[1].cli(['search', 'walrus', '--box', matches[1].box]);
    expect(stdout).to.match(/^.* line \d+ .*task\.step\n.*a rare \\u001b\[2J walrus.*\n$/);
    expect((await boxes[1].cli(['search', 'narwhal'])).stdout).to.equal('No shipped event matches.\n');
  });

  it('pass verify --remote, until root rewrites a log with a sound chain', async () => {
    const [box] = boxes;
    await (await box.spawn()).post('/step', { text: 'incriminating' });
    await shipped(boxes, server);
    for (const each of boxes) expect((await each.cli(['verify', '--remote'])).code).to.equal(0);

    await box.stop();
    const forged = [];
    for (const line of linesOf(box)) {
      const prev = forged.length > 0 ? sha256(forged.at(-1)) : '0'.repeat(64);
      forged.push(line.replace('incriminating', 'innocent').replace(/\w{64}"}$/, `${prev}"}`));
    }
    writeFileSync(logOf(box), `${forged.join('\n')}\n`);
    const seq = forged.findIndex((line) => line.includes('innocent')) + 1;
    expect((await box.cli(['verify'])).code).to.equal(0);

    await box.start();
    await box.waitForEvent((event) => event.track === 'elastic' && event.data.differsFrom === seq, CATCH_UP_MS);
    const { code, stdout } = await box.cli(['verify', '--remote']);
    expect(code).to.equal(1);
    expect(stdout).to.include(`Line ${seq} differs`);
  });
});
