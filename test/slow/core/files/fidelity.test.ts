import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { attributesOf, setAttributes } from '../../../../core/files/attributes.ts';
import { using } from '../../../../core/system/files.ts';
import { MIB } from '../../../../shared/limits.ts';
import { repository, sh } from '../../../core/files/git.ts';
import { describeAsRoot, describeBothWays, failure, put, Rig, snapshot } from '../../../core/sandbox/rig.ts';

const LINES = 'one\ntwo\nthree\nfour\nfive\n';

/** An ACL as the kernel stores it: the owner and user 4242 have these rights, and nobody else has any. */
function acl(rights) {
  const entries = [
    [1, rights],
    [2, rights, 4242],
    [4, 0],
    [0x10, rights],
    [0x20, 0],
  ];
  const words = entries.flatMap(([tag, allowed, id = 2 ** 32 - 1]) => [tag | (allowed << 16), id]);
  return Buffer.from(Uint32Array.from([2, ...words]).buffer).toString('latin1');
}
const attributes = (path) => using(fs.openSync(path, 'r'), attributesOf);
const give = (path, values) => using(fs.openSync(path, 'r'), (fd) => setAttributes(fd, values));

describeBothWays('keep', (isolated) => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated);
  });
  afterEach(() => rig.close());

  it('goes by content: a touched, restored or already changed file is no conflict', async () => {
    const folder = rig.folder({ touched: '0', restored: '0', same: '0', gone: '0', mode: '0' });
    const task = await rig.done('for f in touched restored same mode new; do printf 1 > $f; done; rm gone', { folder });
    sh(folder, 'touch touched; rm restored gone; printf 0 > restored; printf 1 | tee same new; chmod 700 mode');
    await rig.files.keep(task);
    expect(sh(folder, 'cat *; stat -c %a mode')).to.equal('11111700');
    await rig.files.revert(task);
    expect(sh(folder, 'grep "" *')).to.equal('mode:0\nnew:1\nrestored:0\nsame:1\ntouched:0');
  });

  it('merges three ways on request, all or nothing, and undo gives the owner their own version back', async () => {
    const folder = rig.folder({ a: LINES, b: LINES });
    const task = await rig.run('sed -i s/one/task/ a b; touch new; exit 1', { folder });
    sh(folder, 'sed -i s/five/owner/ a; sed -i s/one/owner/ b');
    const before = snapshot(folder);
    await rig.files.keep(task);
    await rig.files.keep(task, { merge: true });
    expect(rig.keeps.map(({ conflicts }) => conflicts)).to.eql([['a', 'b'], ['b']]);
    expect(snapshot(folder)).to.eql(before);
    expect(await rig.show(task)).to.include('-one\n+task\n two\n');

    sh(folder, 'sed -i s/owner/task/ b; echo six >> b');
    const owners = snapshot(folder);
    await rig.files.keep(task, { merge: true });
    const merged = 'task\ntwo\nthree\nfour\nowner\n';
    expect(sh(folder, 'cat a; tail -n 1 b')).to.equal(`${merged}six`);
    expect(rig.keeps.at(-1).changes[0]).to.eql({ path: 'a', change: 'modified', sha256: hash('sha256', merged) });
    await rig.files.revert(task);
    expect(snapshot(folder)).to.eql(owners);
  });

  it('takes paths, in several rounds, and one undo takes all back', async () => {
    const folder = rig.folder({ a: '0', 'old/x': '0', 'old/y': '0' });
    const before = snapshot(folder);
    const task = await rig.done('echo 1 > a; rm -r old; mkdir -p d/e; touch d/e/f d/g', { folder });
    expect(await rig.show(task, { form: 'stat', paths: ['a'] })).to.equal(
      ' a | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n',
    );
    for (const path of ['typo', '../a'])
      expect((await failure(rig.files.keep(task, { paths: [path] }))).code).to.equal('bad_request');
    await rig.files.keep(task, { paths: ['./d/e/', join(folder, 'old/x')] });
    expect(snapshot(folder)).to.have.keys('a', 'd', 'd/e', 'd/e/f', 'old', 'old/y');
    expect((await rig.files.prune({ olderThanSeconds: 0 })).unkept).to.eql([task.id]);
    await rig.files.keep(task);
    expect(snapshot(folder)).to.have.keys('a', 'd', 'd/e', 'd/e/f', 'd/g');
    expect((await failure(rig.files.keep(task))).message).to.match(/kept already/);
    await rig.files.revert(task);
    expect(snapshot(folder)).to.eql(before);
  });

  it('applies no mode that diff does not show, and carries times, holes and hard links', async () => {
    const folder = rig.folder({ private: '', 'dir/x': '', old: 'o' });
    sh(folder, 'chmod 600 private; chmod 700 dir; chmod 644 old');
    const script = `chmod 666 private; chmod 777 dir; mkdir empty; echo 1 > one; chmod 640 one; ln one two; ln old twin
      touch -d @1000000000.123456789 one; echo x | dd of=sparse bs=1M seek=20 status=none`;
    const task = await rig.done(script, { folder });
    expect((await rig.show(task)).match(/^# .*/gm)).to.eql([
      '# mode 700 -> 777: dir',
      '# new folder, mode 755: empty',
      '# new file, mode 640: one',
      '# mode 600 -> 666: private',
      '# hard link to old: twin',
      '# new file, mode 640: two',
    ]);
    await rig.files.keep(task);
    expect(sh(folder, 'stat -c "%h %.9Y" one; stat -c %h old; stat -c %a private dir')).to.equal(
      '2 1000000000.123456789\n2\n666\n777',
    );
    expect(fs.statSync(join(folder, 'sparse')))
      .to.include({ size: 20 * MIB + 2 })
      .and.property('blocks')
      .below(100);
  });

  it('does not take a file from a program that has it open for writing', async () => {
    const folder = rig.folder({ a: '0\n', open: '0\n' });
    const task = await rig.done('echo task | tee a open', { folder });
    const fd = fs.openSync(join(folder, 'open'), 'a');
    await rig.files.keep(task);
    using(fd, () => fs.writeSync(fd, 'owner\n'));
    expect(rig.keeps.at(-1).conflicts).to.eql(['open']);
    expect(sh(folder, 'ls -A; cat a open')).to.equal('a\nopen\n0\n0\nowner');
  });

  it('has a patch that many readers can leave half read', async () => {
    const task = await rig.done('head -c 2000000 /dev/urandom > large', { folder: rig.folder() });
    for (let readers = 0; readers < 40; readers++) {
      for await (const part of rig.files.report(task, { form: 'patch' })) {
        expect(part.length).to.be.below(MIB);
        break;
      }
    }
    fs.writeFileSync(join(rig.root, 'patch'), await rig.show(task), 'latin1');
    expect(sh(rig.folder({}, 'other'), 'git apply ../patch; sha256sum large')).to.include(
      rig.keeps[0].changes[0].sha256,
    );
  });

  it('logs one bounded event however the task names its files', async () => {
    const script =
      'd=$(printf "\\\\001%.0s" $(seq 250)); d=$(printf "$d"); mkdir -p $d/$d/$d/$d; cd $d/$d/$d/$d; seq 400 | xargs touch';
    const task = await rig.done(script, { folder: rig.folder() });
    expect(rig.keeps[0].count).to.equal(400);
    expect(JSON.stringify(rig.keeps[0]).length).to.be.within(0.9 * MIB, MIB);
    expect(JSON.parse(await rig.show(task, { form: 'list' }))).to.have.length(400);
  });
});

describeAsRoot('keep', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  it("of a launcher's task writes only what the folder's owner could", async () => {
    const folder = rig.folder({ 'roots/a': 'a', theirs: 't' });
    sh(folder, 'chmod -R a+rX .; chown 4001:4001 .; chown 4002:4002 theirs');
    fs.chmodSync(rig.root, 0o711);
    const before = snapshot(folder);
    for (const script of ['echo >> roots/a', 'rm roots/a', 'mkdir roots/d', 'chmod 777 roots']) {
      const task = await rig.done(`touch first; ${script}`, { folder });
      expect((await failure(rig.files.keep(task, {}, { isLimited: true }))).message).to.match(/EACCES|EPERM/);
      expect(snapshot(folder), script).to.eql(before);
    }
    await rig.files.keep(await rig.done('echo >> theirs; mkdir d; touch d/new', { folder }), {}, { isLimited: true });
    expect(sh(folder, 'stat -c %u theirs d d/new | uniq')).to.equal('4001');
  });

  it("of a launcher's task names a read-only folder that keeps it from being undone", async () => {
    const folder = rig.folder();
    sh(folder, 'chown 4001:4001 .');
    fs.chmodSync(rig.root, 0o711);
    const task = await rig.done('mkdir cache; touch cache/a; chmod a-w cache', { folder });
    await rig.files.keep(task, {}, { isLimited: true });
    expect((await failure(rig.files.revert(task))).message).to.include('The folder "cache" is read-only');
    sh(folder, 'test -e cache/a; chmod u+w cache');
    await rig.files.revert(task);
    expect(fs.readdirSync(folder)).to.eql([]);
  });

  for (const where of ["the box's disk", 'another disk']) {
    it(`leaves an ACL, attributes and group alone, and undo restores all, on ${where}`, async () => {
      const folder = where === 'another disk' ? fs.mkdtempSync('/dev/shm/project-') : rig.folder();
      rig.cleanups.push(() => fs.rmSync(folder, { recursive: true }));
      put(folder, { pay: 'old', one: '1', 'shared/x': '', 'gone/y': '' });
      sh(folder, 'ln one two; touch -d 2001-01-01 one; chgrp 4343 pay shared gone; chmod 2770 shared gone');
      give(join(folder, 'pay'), { 'system.posix_acl_access': acl(6), 'trusted.note': 'mine' });
      for (const name of ['shared', 'gone']) give(join(folder, name), { 'system.posix_acl_default': acl(7) });
      const state = () => [
        sh(folder, 'stat -c "%n %a %g %h %y" pay one two gone/y; stat -c "%a %g" gone'),
        ...['pay', 'gone'].map((name) => attributes(join(folder, name))),
      ];
      const before = state();

      const task = await rig.done(
        'echo new > t; chmod 660 t; mv t pay; echo 2 >> one; rm -r gone; mkdir shared/d; touch shared/d/new',
        { folder },
      );
      await rig.files.keep(task);
      expect(attributes(join(folder, 'pay'))).to.eql(before[1]);
      expect(sh(folder, 'stat -c "%a %g" pay shared/d shared/d/new; cat two')).to.equal(
        '660 4343\n2770 4343\n660 4343\n1',
      );
      expect(attributes(join(folder, 'shared/d/new'))).to.have.keys('system.posix_acl_access');
      await rig.files.revert(task);
      expect(state()).to.eql(before);
    });
  }
});

describeAsRoot('a view of thousands of files', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  it('has every content, mode and time, and gives no file the default ACL of its folder', async () => {
    const files = Array.from({ length: 4000 }, (_, n) => [`d${n % 40}/e${n % 3}/${n}`, String(n).repeat(n % 900)]);
    const folder = repository(join(rig.root, 'project'), Object.fromEntries(files));
    sh(folder, 'chmod 750 d1/*/*; chmod 700 d2; touch -d 2001-01-01 d3/*/* d*/e1');
    for (let n = 0; n < 40; n++) give(join(folder, `d${n}/e0`), { 'system.posix_acl_default': acl(7) });
    await sleep(100);
    const state =
      'find d* -printf "%p %m %Ts\\n" | sort | md5sum; cat d*/*/* | md5sum; ls -l d*/e0 | grep -c "^-.........+" || :';
    const before = sh(folder, state);
    const { worker, said, finish } = await rig.start(`echo ready; read _; ${state}; git fsck --no-progress`, {
      folder,
    });
    await said();
    sh(folder, 'rm -rf d* .git/objects/??');
    worker.stdin.end('\n');
    const task = await finish();
    expect([task.stdout.trim(), task.stderr]).to.eql([before, '']);
  });
});
