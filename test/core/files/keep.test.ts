import { execFileSync } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Refusal } from '../../../shared/errors.ts';
import { describeBothWays, failure, put, Rig, snapshot } from '../sandbox/rig.ts';

const BEFORE = {
  text: 'one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n',
  'no newline': 'a\r\nb',
  binary: Buffer.concat([Buffer.of(0), randomBytes(70000)]),
  'old.bin': Buffer.of(0, 1),
  'dir/inner/file': 'moved\n',
  'was-folder/file': 'x\n',
  'was-file': 'x\n',
  'to-link': 'x\n',
  emptied: 'x\n',
  empty: '',
  script: 'true\n',
  untouched: 'same\n',
};
const sha256 = (text) => hash('sha256', text);
const EDITS = `umask 022; sed -i s/five/5/ text; printf c >> 'no newline'; printf x >> binary; rm old.bin empty; : > emptied
  mv dir renamed; rm -r was-folder was-file to-link; echo now > was-folder; mkdir was-file; echo in > was-file/in
  ln -s /etc/passwd to-link; ln -s missing dangling; chmod 755 script; touch untouched new-empty; ln text twin
  for name in 'tab\\there' 'line\\nbreak' 'bad\\377byte' 'é "q" \\\\' '-dash' '__proto__'; do echo odd > "$(printf -- "$name")"; done`;

describeBothWays('a real folder', (isolated) => {
  let rig: Rig;
  let mask: number;
  beforeEach(() => {
    rig = new Rig(isolated);
    mask = process.umask(0o022);
  });
  afterEach(() => {
    process.umask(mask);
    return rig.close();
  });

  /** What a folder of BEFORE holds once the edits are made in it directly. */
  function edited() {
    const cwd = rig.folder(BEFORE, 'direct');
    execFileSync('sh', ['-ec', EDITS], { cwd });
    return snapshot(cwd);
  }

  it('changes only at keep, and changes back at undo', async () => {
    const folder = rig.folder(BEFORE, 'pro,je:ct é');
    const before = snapshot(folder);
    const task = await rig.done(EDITS, { folder });
    expect(snapshot(folder)).to.deep.equal(before);
    await rig.files.keep(task);
    expect(snapshot(folder)).to.deep.equal(edited());
    await rig.files.prune();
    await rig.files.revert(task);
    expect(snapshot(folder)).to.deep.equal(before);
    expect(rig.keeps.map(({ result }) => result)).to.deep.equal(['pending', 'kept', 'reverted']);
  });

  it('gives a patch that git applies, before a keep and after', async () => {
    const task = await rig.done(EDITS, { folder: rig.folder(BEFORE) });
    const input = Buffer.from(await rig.show(task), 'latin1');
    const cwd = rig.folder(BEFORE, 'patched');
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd, input });
    expect(snapshot(cwd)).to.deep.equal(edited());
    expect(String(input)).to.include('@@ -2,7 +2,7 @@\n two\n three\n four\n-five\n+5\n');
    await rig.files.keep(task);
    expect(Buffer.from(await rig.show(task), 'latin1')).to.deep.equal(input);
  });

  it('lists what changed, while the task runs and when it is done', async () => {
    const folder = rig.folder({ a: 'a', b: 'b', same: 's' });
    const running = await rig.start('echo > a; rm b; mkdir -p d/e bare; touch d/e/f same; echo ready; read _', {
      folder,
    });
    const changes = [
      { path: 'a', change: 'modified' },
      { path: 'b', change: 'deleted' },
      { path: 'bare', change: 'added' },
      { path: 'd/e/f', change: 'added' },
    ];
    await running.said();
    expect(await rig.files.diff(running.task)).to.deep.equal(changes);
    expect((await failure(rig.files.keep(running.task))).message).to.match(/running, not done/);
    running.worker.stdin.end('\n');
    await running.finish();
    const hashes = [sha256('\n'), undefined, undefined, sha256('')];
    const hashed = changes.map((change, at) => (hashes[at] ? { ...change, sha256: hashes[at] } : change));
    expect(rig.keeps).to.deep.equal([{ result: 'pending', count: 4, changes: hashed }]);
  });

  it('never gets .git, a special file or a setuid bit', async () => {
    const folder = rig.folder({ '.git/config': 'mine', 'sub/.git': 'mine', 'sub/a': '' });
    const script = 'echo x > .git/config; rm -r sub; mkdir -p d/.GIT; touch d/.GIT/x run; chmod 6755 run; mkfifo pipe';
    await rig.files.keep(await rig.done(script, { folder }));
    const kept = snapshot(folder);
    expect(kept).to.have.keys('.git', '.git/config', 'sub', 'sub/.git', 'd', 'run');
    expect(kept).to.include({ '.git/config': '644 mine', run: '755 ' });
  });

  const ownerEdits = {
    'edited a file, keeping its size and time': ['cp -p a ../t; echo B > a; touch -r ../t a', 'a'],
    'deleted a file': ['rm a', 'a'],
    'edited a file that the task deletes': ['echo more >> b', 'b'],
    'made a file of the same name': ['echo mine > new', 'new'],
    'put a link in place of a folder': ['mv d ../outside; ln -s ../outside d', 'd'],
    'added to a folder that becomes a file': ['touch e/f/mine', 'e/f'],
  };
  for (const [what, [edit, path]] of Object.entries(ownerEdits)) {
    for (const when of ['during', 'after']) {
      it(`takes nothing if its owner ${what} ${when} the task`, async () => {
        const folder = rig.folder({ a: 'A\n', b: '', 'd/c': '', 'e/f/g': '' });
        const script = 'echo 1 >> a; rm -r b e; touch new d/new e; echo ready; read _';
        const { worker, said, finish } = await rig.start(script, { folder });
        await said();
        if (when === 'during') execFileSync('sh', ['-ec', edit], { cwd: folder });
        worker.stdin.end('\n');
        const task = await finish();
        if (when === 'after') execFileSync('sh', ['-ec', edit], { cwd: folder });
        const before = snapshot(folder);
        await rig.files.keep(task);
        expect(rig.keeps.at(-1).result).to.equal('conflict');
        expect(rig.keeps.at(-1).conflicts).to.include(path);
        expect(snapshot(folder)).to.deep.equal(before);
      });
    }
  }

  it("keeps around the owner's other changes", async () => {
    const folder = rig.folder({ a: 'a', b: 'b', 'd/old': '' });
    const task = await rig.done('printf task > a; rm -r d', { folder });
    put(folder, { a: 'a', b: 'owner', 'd/mine': '' });
    await rig.files.keep(task);
    expect(snapshot(folder)).to.deep.equal({ a: '644 task', b: '644 owner', d: '755 folder', 'd/mine': '644 ' });
  });

  it('is not written through a link that an earlier keep put there', async () => {
    const [folder, outside] = [rig.folder({ 'd/a': '' }), rig.folder({}, 'outside')];
    const writers = [await rig.done('touch d/b', { folder }), await rig.done('touch b', { folder: join(folder, 'd') })];
    await rig.files.keep(await rig.done(`rm -r d; ln -s ${outside} d`, { folder }));
    for (const writer of writers) await rig.files.keep(writer);
    expect(writers.map(({ keep }) => keep)).to.deep.equal(['conflict', 'conflict']);
    expect(snapshot(outside)).to.deep.equal({});
  });

  it('refuses an undo that would destroy later work, until that is undone', async () => {
    const folder = rig.folder({ a: '0\n' });
    const first = await rig.done('echo 1 >> a; touch b', { folder });
    await rig.files.keep(first);
    const second = await rig.done('echo 2 >> a', { folder });
    await rig.files.keep(second);
    expect(await failure(rig.files.revert(first))).to.include({
      code: 'conflict',
      message: 'Undo would destroy what was changed after the keep, in "a".',
    });
    await rig.files.revert(second);
    await rig.files.revert(first);
    expect(snapshot(folder)).to.deep.equal({ a: '644 0\n' });
  });

  it('is as before if the keep cannot be logged', async () => {
    const folder = rig.folder(BEFORE);
    const before = snapshot(folder);
    const task = await rig.done(EDITS, { folder });
    rig.beforeKeepIsLogged = () => Promise.reject(new Refusal('disk_full', 'The disk is full.'));
    expect((await failure(rig.files.keep(task))).code).to.equal('disk_full');
    expect(snapshot(folder)).to.deep.equal(before);
  });

  it('is put back at boot after a crash before the keep was logged, but for what its owner did since', async () => {
    const folder = rig.folder(BEFORE);
    const before = snapshot(folder);
    const task = await rig.done(EDITS, { folder });
    await new Promise((crashed) => {
      rig.beforeKeepIsLogged = () => new Promise(crashed);
      void rig.files.keep(task);
    });
    put(folder, { text: 'mine' });
    rig.boot(isolated);
    await rig.files.recover();
    expect(snapshot(folder)).to.deep.equal({ ...before, text: '644 mine' });
  });

  it('is looked at by later boots only if it could not be put in order', async () => {
    const folder = rig.folder();
    const [whole, damaged] = [await rig.done('touch a', { folder }), await rig.done('touch b', { folder })];
    put(rig.home.task(damaged.id), { 'files/keeping': 'damaged' });
    await rig.files.recover();
    expect(fs.readdirSync(join(rig.home.root, 'unsettled'))).to.eql([damaged.id]);
    rig.records[Symbol.iterator] = () => expect.fail('The boot listed all tasks.');
    await rig.files.recover();
    delete rig.records[Symbol.iterator];
    expect(whole.keep).to.equal('pending');
  });

  it("may hold the box's home, which the task neither sees nor changes", async () => {
    put(rig.home.root, { 'vault.env': 'A_KEY=secret' });
    const task = await rig.done('test ! -e home; mkdir home; echo x > home/vault.env; touch new', { folder: rig.root });
    await rig.files.keep(task);
    expect(rig.keeps.at(-1).changes.map(({ path }) => path)).to.deep.equal(['new']);
    expect(fs.readFileSync(join(rig.home.root, 'vault.env'), 'utf8')).to.equal('A_KEY=secret');
  });

  it('gets nothing from a task whose paths are too long, which can still be pruned', async () => {
    const deep = `import os\nfor _ in range(30): os.mkdir('x' * 200); os.chdir('x' * 200)`;
    const { task, finish } = await rig.start(['python3', '-c', deep], { folder: rig.folder() });
    expect((await failure(finish())).message).to.equal("The task's changes could not be saved: a path is too long.");
    task.state = 'failed';
    expect((await rig.files.prune({ unkept: true })).tasks).to.deep.equal([task.id]);
    expect(fs.readdirSync(rig.home.tasks)).to.deep.equal([]);
  });
});
