import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { layoutIn } from '../../../core/files/layout.ts';
import { withLiveListing } from '../../../core/files/view/live.ts';
import { resolvePaths } from '../../../core/sandbox/resolve.ts';
import { bytesIn } from '../../../core/system/files.ts';
import { MIB } from '../../../shared/limits.ts';
import { describeAsRoot, describeBothWays, failure, put, Rig } from '../sandbox/rig.ts';
import { AUTHOR, repository, sh } from './git.ts';

const LIST = 'find . -name .git -prune -o -type f -print | sort | xargs grep ""';
const pathsOf = (changes) => changes.map(({ path }) => path);

describeBothWays("a task's view", (isolated) => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated);
  });
  afterEach(() => rig.close());
  const savedBytes = () => bytesIn(join(rig.home.root, 'views'));

  /** Runs the script once the owner has run theirs. */
  async function after(owners, script, fields) {
    const { worker, said, finish } = await rig.start(`echo ready; read _; ${script}`, fields);
    await said();
    sh(fields.folder, owners);
    worker.stdin.end('\n');
    return finish();
  }

  it('stays as it was at the start, tracked files in ignored folders too, and the next task sees the changes', async () => {
    const files = {
      '.gitignore': 'out/\n',
      a: 'a\n',
      'd/b': 'b\n',
      'e/c': 'c\n',
      'out/tracked': 't\n',
      'out/deps/x': 'x\n',
    };
    const folder = repository(join(rig.root, 'project'), files);
    sh(folder, 'git add -f out/tracked');
    const before = sh(folder, LIST);
    const edits = 'echo 1 > a; rm -r d; echo 2 > d; mv e f; echo 3 > new; echo 4 > out/tracked; echo 5 > out/new';
    const task = await after(edits, LIST, { folder });
    expect(task.stdout.trim()).to.equal(before);
    expect(await rig.files.diff(task)).to.eql([]);
    expect(rig.keeps).to.eql([]);
    for (const more of [
      'true',
      'rm d; mkdir d e; echo 6 > d/z; : > .gitignore',
      'echo d > .gitignore; rm out/deps/x',
    ]) {
      sh(folder, more);
      expect((await rig.done(LIST, { folder })).stdout.trim()).to.equal(sh(folder, LIST));
    }
  });

  it('is saved once for an unchanged folder, without what git ignores, and then only for what changed', async () => {
    const big = Buffer.alloc(MIB, 1);
    const folder = rig.folder({ '.gitignore': '\uFEFFdeps/\r\n', 'deps/big': big, big, small: '' });
    await Promise.all([1, 2, 3].map(() => rig.done('cmp big deps/big', { folder })));
    put(folder, { small: 'changed' });
    await rig.done('test -s small', { folder });
    expect(savedBytes()).to.be.within(MIB, 1.2 * MIB);
    await rig.files.prune();
    expect(savedBytes()).to.equal(0);
  });

  it('is freed if the core died before it logged the task, but not once the task has run', async () => {
    const folder = rig.folder({ a: 'a' });
    const ran = await rig.done('touch work', { folder });
    const spec = rig.spec({ folder });
    fs.mkdirSync(rig.home.task('tunlogged'));
    await rig.files.open('tunlogged', spec, await resolvePaths(spec, rig.home, join(rig.home.root, 'vault.env')));
    await rig.files.prune();
    expect(fs.readdirSync(rig.home.tasks)).to.have.members([ran.id, 'tunlogged']);
    await rig.files.close();
    // As after a restore of an older log.
    rig.records.length = 0;
    rig.boot(isolated);
    await rig.files.prune();
    expect(fs.readdirSync(rig.home.tasks)).to.eql([ran.id]);
  });

  it('makes a conflict of an ignored file that both changed, and shows the rest', async () => {
    const folder = rig.folder({
      '.gitignore': 'deps\n',
      'deps/a/both': '0\n',
      'deps/a/task': '0\n',
      'deps/owner': '0\n',
      src: '',
    });
    const script = 'echo task | tee -a deps/a/both deps/a/task src';
    const task = await after('echo owner | tee -a deps/a/both deps/owner deps/new', script, { folder });
    expect(pathsOf(await rig.files.diff(task))).to.eql(['deps/a/both', 'deps/a/task', 'src']);
    expect(await rig.show(task)).to.match(/^diff --git a\/src.*# deps\/a\/both is shared live/s);
    expect(await rig.show(task, { fold: true })).to.match(/\+task\n# deps\/ is ignored by git: 2 changes not shown\n$/);
    await rig.files.keep(task, { merge: true });
    expect(rig.keeps.at(-1)).to.eql({ result: 'conflict', count: 1, conflicts: ['deps/a/both'] });
    await rig.files.keep(task, { ignored: false });
    expect(rig.keeps.at(-1)).to.include({ result: 'kept', count: 1, left: 2 });
  });

  it('follows the ignore rules of the start, at every depth', async () => {
    const folder = rig.folder({ '.gitignore': 'build/\n*.o\n', 'sub/.gitignore': '!build/\n/local\n' });
    const script =
      'echo "*" > .gitignore; mkdir -p build sub/build sub/in; touch build/x sub/build/x sub/a.o sub/local sub/in/local';
    const task = await rig.done(script, { folder });
    expect(pathsOf(JSON.parse(await rig.show(task, { form: 'list', ignored: false })))).to.eql([
      '.gitignore',
      'sub/build/x',
      'sub/in/local',
    ]);
  });

  it('takes a shared file for unchanged if it was written in the millisecond of the view', () => {
    const base = rig.folder({ 'deps/x': 'x' });
    const isStale = (earlierMs) => {
      const since = Math.floor(fs.statSync(join(base, 'deps/x')).ctimeMs) - earlierMs;
      return withLiveListing({ base, owner: { uid: 0 }, since }, { kind: 'folder', path: 'deps' })
        .list()
        .get('x').stale;
    };
    expect([isStale(0), isStale(1)]).to.eql([undefined, true]);
  });

  it('carries renames out of an ignored folder', async () => {
    const folder = rig.folder({ '.gitignore': 'deps\n', 'deps/a/b/x': 'x', 'deps/y': 'y' });
    const rename = (from, to) => `node -e 'fs.renameSync("${from}", "${to}")'`;
    await rig.files.keep(
      await rig.done(`${rename('deps/a', 'vendor')}; ${rename('deps', 'old')}; test -s vendor/b/x`, { folder }),
    );
    expect(sh(folder, LIST)).to.equal('./.gitignore:deps\n./old/y:y\n./vendor/b/x:x');
  });

  it('lacks what is hidden, in ignored folders too, and keep leaves that alone', async () => {
    const folder = rig.folder({
      '.gitignore': 'deps\n',
      'deps/in/key.pem': 'k',
      'deps/x': 'x',
      'd/[id]': 'k',
      'd/y': 'y',
      'private/z': 'k',
    });
    const task = await rig.done(`${LIST}; rm -r d deps`, {
      folder,
      hide: ['*.pem', 'd/[id]', join(folder, 'private/')],
    });
    expect(task.stdout).to.equal('./.gitignore:deps\n./d/y:y\n./deps/x:x\n');
    await rig.files.keep(task);
    expect(sh(folder, LIST)).to.equal('./.gitignore:deps\n./d/[id]:k\n./deps/in/key.pem:k\n./private/z:k');
    for (const path of ['../x', '/etc/passwd', '.']) {
      expect((await failure(rig.start('true', { folder, hide: [path] }))).message).to.match(
        /no path inside the folder/,
      );
    }
  });

  it('is continued with its files, commits and home, and one keep covers both tasks', async () => {
    const folder = repository(join(rig.root, 'project'), { a: '0\n', b: '0\n' });
    const fields = { folder, git: AUTHOR };
    const first = await rig.run(
      'echo 1 >> a; git commit -qam one; touch gone; echo 1 >> b; echo note > ~/note; exit 1',
      fields,
    );
    put(folder, { later: '' });
    const script = 'test ! -e later; cat ~/note; rm gone; git checkout -q b; echo 2 >> a; git commit -qam two';
    const second = await rig.done(script, { ...fields, continues: first.id });
    expect(second.stdout).to.equal('note\n');
    expect(await rig.files.diff(second)).to.eql([{ path: 'a', change: 'modified' }]);
    expect((await rig.files.prune()).tasks).to.eql([]);
    await rig.files.keep(second);
    expect(sh(folder, `cat a; git log --format=%s boxlog/${second.id}/main`)).to.equal('0\n1\n2\ntwo\none\nfirst');

    const third = await rig.done('echo 3 >> a', { ...fields, continues: second.id });
    expect(await rig.show(third)).to.include(' 2\n+3\n');
    await rig.files.keep(third);
    await rig.files.revert(third);
    expect(sh(folder, 'cat a')).to.equal('0\n1\n2');
    third.state = 'undone';
    expect((await failure(rig.start('true', { ...fields, continues: third.id }))).message).to.match(/was undone/);
    expect((await failure(rig.start('true', { continues: second.id }))).message).to.match(/the same "folder"/);
    expect((await rig.files.prune({ olderThanSeconds: 0 })).tasks).to.include.members([first.id, second.id, third.id]);
  });

  it('is continued without a folder, and in a workspace', async () => {
    const plain = await rig.done('echo 1 > file; ln -s file link');
    expect((await rig.done('cat link', { continues: plain.id })).stdout).to.equal('1\n');
    const w = rig.workspace();
    const failed = await rig.run('touch a; exit 1', w);
    await rig.done('mv a b; touch a c', {
      ...w,
      continues: (await rig.run('touch z; exit 1', { ...w, continues: failed.id })).id,
    });
    await rig.files.prune({ unkept: true });
    expect((await rig.done('ls | xargs', w)).stdout).to.equal('a b c z\n');
  });

  it('is spared by prune for a later task that continues it, even if that one cannot be read', async () => {
    const folder = rig.folder();
    const first = await rig.done('touch one', { folder });
    await rig.files.keep(first);
    const second = await rig.done('touch two', { folder, continues: first.id });
    const { view } = layoutIn(rig.home, second.id);
    const whole = fs.readFileSync(view);
    fs.writeFileSync(view, 'junk');
    expect((await rig.files.prune({ olderThanSeconds: 0 })).tasks).to.eql([]);
    fs.writeFileSync(view, whole);
    await rig.files.keep(second);
    expect(fs.readdirSync(folder)).to.have.members(['one', 'two']);
  });

  it('is never taken for "no changes" when it cannot be read, or is pruned', async () => {
    const task = await rig.run('touch work; exit 1', { folder: rig.folder() });
    const { view } = layoutIn(rig.home, task.id);
    const whole = fs.readFileSync(view);
    for (const damage of [() => fs.writeFileSync(view, 'junk'), () => fs.rmSync(view)]) {
      damage();
      for (const act of ['diff', 'keep', 'seal'])
        expect((await failure(rig.files[act](task))).message).to.match(/view (cannot be read|is missing)/);
    }
    expect((await rig.files.prune()).unkept).to.eql([task.id]);
    fs.writeFileSync(view, whole);
    expect((await rig.files.prune({ unkept: true, dryRun: true })).tasks).to.eql([task.id]);
    expect(await rig.files.diff(task)).to.eql([{ path: 'work', change: 'added' }]);
    await rig.files.prune({ unkept: true });
    for (const act of ['diff', 'keep', 'summary'])
      expect((await failure(rig.files[act](task))).message).to.match(/pruned/);
  });
});

describeAsRoot("a confined task's view", () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  it('shares a very large file instead of copying it', async () => {
    const folder = rig.folder({ 'd/large': 'start', small: 's', other: 'o' });
    sh(folder, `head -c ${2 * MIB} /dev/zero >> d/large; truncate -s 300M d/large`);
    const first = await rig.done('head -c 5 d/large; touch d/large; mv small moved; chmod 600 other', { folder });
    expect(first.stdout).to.equal('start');
    expect(bytesIn(join(rig.home.root, 'views'))).to.be.below(MIB);
    expect(pathsOf(await rig.files.diff(first))).to.eql(['moved', 'other', 'small']);
    await rig.files.keep(first);
    await rig.files.keep(await rig.done('echo end >> d/large', { folder }));
    expect(sh(folder, 'cat moved other; stat -c %a other; head -c 5 d/large; tail -c 4 d/large')).to.equal(
      'so600\nstartend',
    );
  });

  it("holds nothing that the folder's owner cannot read", async () => {
    const folder = rig.folder({
      '.gitignore': 'deps\n',
      open: 'o',
      closed: 'plum',
      'shut/in': 'plum',
      'deps/closed': 'plum',
    });
    sh(folder, 'chmod -R a+rX .; chown 4001 . deps; chmod 640 closed deps/closed; chmod 744 shut');
    const task = await rig.done('cat open; ! grep -rs plum .; node -e \'fs.renameSync("deps", "moved")\'', { folder });
    expect(task.stdout).to.equal('o');
    expect(await rig.show(task)).to.not.include('plum');
  });
});
