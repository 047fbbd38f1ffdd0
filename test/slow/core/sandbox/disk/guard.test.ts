import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { MIB } from '../../../../../shared/limits.ts';
import { smallDisk, withPlainFolders } from '../../../../core/sandbox/disk/disks.ts';
import { describeAsRoot, failure, Rig } from '../../../../core/sandbox/rig.ts';

for (const kind of ['a disk of its own', 'plain folders']) {
  describeAsRoot(`a task with ${kind}`, () => {
    let rig: Rig;
    beforeEach(() => {
      rig = new Rig(true);
      if (kind === 'plain folders') withPlainFolders(rig);
    });
    afterEach(() => rig.close());

    const limits = { diskBytes: 4 * MIB };
    const writers = {
      'in its folder': 'head -c 9000000 /dev/zero > big; sleep 600',
      'in its home and /tmp together': 'head -c 3000000 /dev/zero | tee ~/big > /tmp/big; sleep 600',
      'just before it exits': 'fallocate --posix -l 9M big',
      'in a file that it has deleted': 'exec 3> big; rm big; head -c 9000000 /dev/zero >&3; sleep 600',
      'in empty files': 'seq 2000 | xargs touch',
    };
    for (const [where, script] of Object.entries(writers)) {
      it(`is stopped past its limit ${where}, and the space is freed`, async () => {
        const task = await rig.run(script, { limits, ...rig.workspace() });
        const files = where === 'in empty files' ? ', which allows 1024 files' : '';
        expect(task).to.include({ overDisk: true, cause: `The task went past its disk limit of 4 MiB${files}.` });
        expect(Number.parseInt(execFileSync('du', ['-sk', rig.home.tasks]), 10)).to.be.below(200);
        expect((await failure(rig.start('true', {}, task))).message).to.match(/thrown away/);
      });
    }

    it('may use all of its limit', async () => {
      await rig.done('head -c 4000000 /dev/zero > big; seq 1000 | xargs touch', { limits });
    });

    it('is not charged for what it was given, even as a copy', async () => {
      // A folder that holds the box's home is copied.
      fs.writeFileSync(join(rig.root, 'big'), Buffer.alloc(20 * MIB, 1));
      const { stdout } = await rig.done('wc -c < big; echo x > small', { limits, folder: rig.root });
      expect(stdout).to.equal(`${20 * MIB}\n`);
    });

    /** Runs the scripts at once beside a task that has 20 MB, and then writes some more. */
    async function besideNeighbour(...scripts) {
      const neighbour = await rig.start(
        'head -c 20000000 /dev/zero > mine; echo ready; read _; head -c 1000000 /dev/zero > more; seq 9 | xargs touch',
      );
      await neighbour.said();
      const tasks = await Promise.all(scripts.map((script) => rig.run(script)));
      neighbour.worker.stdin.end('\n');
      expect(await neighbour.finish()).to.include({ state: 'done' });
      return tasks;
    }
    const STOPPED_FOR_LOG = /^The task was stopped before it could fill the log's disk/;

    it("is stopped before it and others together fill the log's disk, and their neighbour is spared", async () => {
      smallDisk(rig);
      const writer = 'for n in $(seq 300); do head -c 1000000 /dev/zero > $n; done';
      for (const task of await besideNeighbour(writer, writer, writer)) {
        expect(task.cause).to.match(STOPPED_FOR_LOG);
        // In the moment before it dies, it may complain that its disk has been shut down.
        expect(task.stderr).not.to.include('No space');
      }
    });

    it('cannot take the disk with fallocate', async () => {
      smallDisk(rig);
      const [task] = await besideNeighbour('for n in 1 2 3 4; do fallocate -l 90M $n & done; wait');
      if (kind === 'plain folders') expect(task.stderr).to.match(/not supported/);
      // It counts while the machine has as much else to write.
      else expect(task.cause ?? task.state).to.match(/^done$|could fill/);
    });

    it("cannot use up the inodes of the log's disk", async () => {
      smallDisk(rig, 'size=200m,nr_inodes=24000');
      const [task] = await besideNeighbour('seq 25000 | xargs -n 100 touch');
      expect(task.stderr).to.equal('');
      expect(task.cause ?? task.state).to.match(kind === 'plain folders' ? STOPPED_FOR_LOG : /^done$/);
    });

    const SLOW_WRITER = 'for n in $(seq 600); do head -c 300000 /dev/zero > /tmp/$n; sleep 0.01; done';

    it('gives its room back if it has nothing to keep', async () => {
      smallDisk(rig);
      const [task] = await besideNeighbour(SLOW_WRITER);
      expect([task.overDisk, STOPPED_FOR_LOG.test(task.cause)]).to.eql([true, true]);
    });

    for (const [when, fillerMib, writer] of [
      ['it nears the reserve', 120, SLOW_WRITER],
      [
        'it does so in large writes',
        120,
        'for n in $(seq 50); do head -c 8000000 /dev/zero > /tmp/$n; sleep 0.1; done',
      ],
      ['another program has taken most of the reserve', 180, 'head -c 4000000 /dev/zero > big; sleep 600'],
    ]) {
      it(`loses no work when ${when}`, async () => {
        smallDisk(rig);
        const [folder, filler] = [rig.folder({ notes: 'old' }), join(rig.home.root, 'filler')];
        const { worker, said, finish } = await rig.start(`printf new > notes; echo ready; read _; ${writer}`, {
          folder,
        });
        await said();
        fs.writeFileSync(filler, Buffer.alloc(fillerMib * MIB));
        worker.stdin.end('\n');
        const task = await finish();
        expect(task.cause).to.match(STOPPED_FOR_LOG).and.to.include('not undone');
        await rig.files.prune();
        fs.rmSync(filler);
        await rig.files.keep(task);
        expect(fs.readFileSync(join(folder, 'notes'), 'utf8')).to.equal('new');
      });
    }

    it('leaves a small neighbour room, however often it is tried again', async () => {
      smallDisk(rig);
      const folder = rig.folder({ notes: 'old' });
      const neighbour = await rig.start('echo ready; read _; head -c 500000 /dev/zero > more; sleep 0.3');
      await neighbour.said();
      const writer = 'for n in $(seq 200); do head -c 1000000 /dev/zero > $n; done';
      let refusal: { code: string } | undefined;
      for (let tries = 0; tries < 9 && !refusal; tries++)
        refusal = await rig.run(writer, { folder }).then(
          () => undefined,
          (error) => error,
        );
      expect(refusal.code).to.equal('disk_full');
      neighbour.worker.stdin.end('\n');
      expect(await neighbour.finish()).to.include({ state: 'done' });
    });

    it('is spared when another program fills the disk', async () => {
      smallDisk(rig);
      const { worker, said, finish } = await rig.start('head -c 20000000 /dev/zero > mine; echo ready; read _');
      await said();
      fs.writeFileSync(join(rig.home.root, 'filler'), Buffer.alloc(160 * MIB));
      await rig.done('true');
      worker.stdin.end('\n');
      expect(await finish()).to.include({ state: 'done' });
    });
  });
}
