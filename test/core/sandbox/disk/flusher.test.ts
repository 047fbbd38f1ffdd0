import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { expect } from 'chai';
import { layoutIn } from '../../../../core/files/layout.ts';
import { MIB } from '../../../../shared/limits.ts';
import { describeAsRoot, failure, Rig } from '../rig.ts';
import { faultyDisk, smallDisk, withPlainFolders } from './disks.ts';

const WRITE_ON_CUE = 'echo ready; read _; head -c 3000000 /dev/urandom > data; echo wrote; read _';
const LOST = /^The task's files could not be flushed to the disk \(.+\), so some may be lost\.$/;

describeAsRoot("flushing a task's files", () => {
  let rig: Rig;
  afterEach(() => rig.close());

  /** Starts a task and flushes it. `write` then has it write a file. */
  async function ready(script = WRITE_ON_CUE, fields = {}) {
    const started = await rig.start(script, fields);
    await started.said();
    const flush = () => rig.sandbox.flush(started.task.id);
    await flush();
    const write = () => started.worker.stdin.write('\n') && started.said();
    return { ...started, flush, write, image: layoutIn(rig.home, started.task.id).image };
  }

  for (const kind of ['a disk of its own', 'plain folders', 'no isolation']) {
    const boot = () => {
      rig = new Rig(kind !== 'no isolation');
      if (kind === 'plain folders') withPlainFolders(rig);
      return faultyDisk(rig);
    };

    it(`is final once it has failed, with ${kind}`, async () => {
      const disk = boot();
      const { flush, write, end } = await ready();
      await write();
      disk.fail();
      expect((await failure(flush())).message).to.match(LOST);
      disk.mend();
      expect((await failure(flush())).message).to.match(LOST);
      const { code, cause } = await end();
      expect(code).to.equal(137);
      expect(cause).to.match(LOST);
    });

    it(`fails a task whose last files are lost, with ${kind}`, async () => {
      const disk = boot();
      const { worker, write, end } = await ready();
      await write();
      disk.fail();
      worker.stdin.end('\n');
      const { code, cause } = await end();
      expect(code).to.equal(1);
      expect(cause).to.match(LOST);
    });
  }

  it("leaves a neighbour's files alone", async () => {
    rig = new Rig(true);
    const [one, other] = await Promise.all([ready(), ready()]);
    await Promise.all([one.write(), other.write()]);
    await one.flush();
    const written = ({ image }) => fs.statSync(image).blocks * 512;
    expect(written(one)).to.be.above(3000000);
    expect(written(other)).to.be.below(MIB);
  });

  it('asks nothing of the disk until a task has a file', async () => {
    rig = new Rig(true);
    const { flush, write, image } = await ready(WRITE_ON_CUE, { folder: rig.folder({ old: 'x' }) });
    const device = execFileSync('losetup', ['-nO', 'NAME', '-j', image], { encoding: 'utf8' }).trim();
    // The 16th figure counts the flushes that the device has been sent.
    const sent = () => Number(fs.readFileSync(`/sys/block/${basename(device)}/stat`, 'utf8').match(/\d+/g)[15]);
    const before = sent();
    await flush();
    expect(sent()).to.equal(before);
    await write();
    await flush();
    expect(sent()).to.be.above(before);
  });

  it('misses no change, whether or not the task had files before', async () => {
    rig = new Rig(true);
    const changes = {
      'echo one > a': 'one\n',
      'rm a': '',
      'echo two > a': 'two\n',
      "python3 -c \"import mmap, os; mmap.mmap(os.open('a', os.O_RDWR), 0)[:3] = b'six'\"": 'six\n',
    };
    const { flush, write, image } = await ready(
      `echo ready; ${Object.keys(changes)
        .map((change) => `read _; ${change}; echo ok;`)
        .join(' ')} read _`,
    );
    for (const content of Object.values(changes)) {
      await write();
      await flush();
      // A copy of the image is what a power cut would leave.
      const copy = join(rig.root, 'copy');
      execFileSync('cp', ['--sparse=always', image, copy]);
      execFileSync('e2fsck', ['-E', 'journal_only', '-y', copy], { stdio: 'ignore' });
      const read = execFileSync('debugfs', ['-R', 'cat /work/a', copy], { stdio: ['ignore', 'pipe', 'ignore'] });
      expect(String(read)).to.equal(content);
    }
  });

  it("is put off, and loses nothing, while the box's disk is full", async () => {
    rig = new Rig(true);
    smallDisk(rig);
    const { flush, write, worker } = await ready();
    await write();
    await rig.done('true');
    const filler = join(rig.home.root, 'filler');
    execFileSync('fallocate', ['-l', String(fs.statfsSync(rig.home.root).bavail * 4096), filler]);
    expect(await failure(flush())).to.include({ code: 'disk_full' });
    worker.stdin.end('\n');
    // Its output ends once its processes are gone, and before its last flush.
    await text(worker.stdout);
    await setImmediate();
    fs.rmSync(filler);
    expect(await worker.exited).to.deep.equal({ code: 0 });
    await flush();
  });
});
