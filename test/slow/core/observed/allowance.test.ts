import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { roomForKeep } from '../../../../core/observed/keep-room.ts';
import { repeat, run, sh, sum, WAIT_FOR_GO } from '../../../core/observed/rig.ts';
import { needsRoot, ok, sharedBox } from '../../../support.ts';

const TOTAL = 50_000;
const quota = { totalBytes: TOTAL };
const bytesOf = (events) => events.reduce((total, event) => total + Buffer.byteLength(JSON.stringify(event)) + 1, 0);
const notes = (task) => task.of('note').map(({ track, data }) => `${track} ${data.share}`);

/** Asks the proxy for `count` tunnels to names that are not listed, and so are never looked up. */
const knock = (count, name) => [
  'node',
  '-e',
  `const { port } = new URL(process.env.http_proxy);
  (async () => {
    for (let n = 0; n < ${count}; n++) await new Promise((done) => require('http')
      .request({ host: '127.0.0.1', port, method: 'CONNECT', path: ${name} + '.invalid:443' })
      .on('connect', (_, socket) => done(socket.destroy())).end());
  })();`,
];

describe('the allowance', () => {
  needsRoot('watching a task');
  const box = sharedBox({ isolated: true });

  it('folds programs past 80% of their share, says so once, and uses no quota', async () => {
    const script = `${repeat(300, '/bin/true $i')}; boxlog step half; ${repeat(50, '/bin/true')}`;
    const task = await run(box, sh(script), { quota });
    const started = task.of('exec').filter(({ path }) => path === '/bin/true');
    const [[note], [step]] = [task.of('note'), task.of('task.step')];
    expect(notes(task)).to.eql(['allowance programs']);
    for (const { seq, argv, count } of started) expect([!argv, count > 0]).to.eql([seq > note.seq, seq > note.seq]);
    expect(sum(started, 'count')).to.equal(350);
    expect(
      sum(
        started.filter(({ seq }) => seq < step.seq),
        'count',
      ),
    ).to.equal(300);
    expect(bytesOf(task.of('exec').filter(({ argv }) => argv))).to.be.within(0.28 * TOTAL, 0.32 * TOTAL);
  });

  it('stops a task at the end of a share, with every program that ran on record and the other shares whole', async () => {
    const script = `${repeat(60, '/bin/true')}; curl -s http://other.invalid/ >/dev/null
      ${repeat(5000, 'mkdir /tmp/$i; cp /bin/echo /tmp/$i; /tmp/$i/echo $i')}`;
    const task = await run(box, sh(script), { quota }, 'failed');
    expect(task.error).to.match(/programs has used up its allowance of 19\.5 KiB.*--quota/);
    const lastRan = task.output.trim().split('\n').at(-1);
    expect(task.of('exec').map(({ path }) => path)).to.include(`/tmp/${lastRan}/echo`);
    expect(bytesOf(task.of('exec'))).to.be.within(0.35 * TOTAL, 0.45 * TOTAL);
    expect(task.of('net.blocked')[0]).to.include({ host: 'other.invalid:80' }).and.not.to.have.property('count');
  });

  it('brings the content back when the total is raised', async () => {
    const task = await box.spawn({ command: sh(`${repeat(80, '/bin/true')}; ${WAIT_FOR_GO}; /bin/true again`), quota });
    await task.waitForEvent((event) => event.count > 0);
    expect((await task.now()).usage.usedBytes).to.equal(0);
    ok(await box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 10 * TOTAL }));
    writeFileSync(join(box.home, 'tasks', task.id, 'go'), '');
    await task.waitForState('done');
    expect((await task.events('exec')).at(-1).argv).to.eql(['/bin/true', 'again']);
  });

  it('folds the refusals of one host, and stops a task that tries ever new ones', async () => {
    const folded = await run(box, knock(145, "'h' + Math.min(n, 45)"), { quota });
    expect(notes(folded)).to.eql(['allowance rest']);
    expect(
      sum(
        folded.of('net.blocked').filter(({ host }) => host === 'h45.invalid:443'),
        'count',
      ),
    ).to.equal(100);
    const stopped = await run(box, knock(5000, "'h' + n"), { quota }, 'failed');
    expect(stopped.error).to.match(/network and file events has used up/);
    expect(bytesOf(stopped.of('net.blocked'))).to.be.within(0.17 * TOTAL, 0.21 * TOTAL);
    expect(stopped.of('exec')[0].argv[0]).to.equal('node');
  });

  it('starts again with the core, but for the one line about DNS', async () => {
    const ask = `node -e "const s = require('dgram').createSocket('udp4'); s.send('x', 53, '127.0.0.1', () => s.close())"`;
    const script = `${ask}; ${repeat(70, '/bin/true $i')}; boxlog step round; ${WAIT_FOR_GO}`;
    const task = await box.spawn({ command: sh(script), quota });
    const first = await task.waitForEvent({ type: 'task.step' });
    await box.restart();
    await task.waitForEvent(({ type, seq }) => type === 'task.step' && seq > first.seq);
    await task.finish();
    expect((await task.events('exec')).filter(({ argv }) => argv?.[1] === '1')).to.have.length(2);
    expect((await task.events('net.blocked')).map(({ host }) => host)).to.eql(['DNS lookups (port 53)']);
  });
});

describe('the room for a keep event', () => {
  const logOf = (sizes) => ({
    async *pages(_after, _last, { type }) {
      if (sizes[type]) yield [{ bytes: Buffer.alloc(sizes[type] - 1) }];
    },
  });

  it('is what is left of 80% of its share, and 1 MiB at most', async () => {
    expect(await roomForKeep(logOf({}), 't', 20 * 2 ** 20)).to.equal(2 ** 20);
    expect(await roomForKeep(logOf({ keep: 5000, 'net.blocked': 1000, exec: 9000 }), 't', 100_000)).to.equal(10_000);
    expect(await roomForKeep(logOf({ keep: 17_000 }), 't', 100_000)).to.equal(0);
  });
});
