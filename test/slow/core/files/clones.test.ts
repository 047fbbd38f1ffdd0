import { join } from 'node:path';
import { expect } from 'chai';
import { AUTHOR, repository, sh } from '../../../core/files/git.ts';
import { describeAsRoot, describeBothWays, failure, Rig } from '../../../core/sandbox/rig.ts';

const COMMIT = 'git -C deps/lib commit -q --allow-empty -m mine';

describeBothWays('a repository that a task clones', (isolated) => {
  let rig: Rig;
  let main: string;
  beforeEach(() => {
    rig = new Rig(isolated);
    main = repository(join(rig.root, 'main'), { '.gitignore': 'deps\nup\n', a: '1\n' });
    // What it clones lies in the folder, since a task sees nothing else.
    sh(main, 'git clone -q . up; cd up; git config uploadpack.allowFilter true; echo 2 > a; git commit -qam two');
  });
  afterEach(() => rig.close());
  const done = (script) => rig.done(script, { folder: main, git: AUTHOR });
  const clone = (flags = '') => `git clone -q ${flags} "file://$PWD/up" deps/lib`;
  const isFreed = async ({ id }) => (await rig.files.prune({ olderThanSeconds: 0 })).tasks.includes(id);

  it('has its commit kept, though it took the place of a clone with a longer log', async () => {
    sh(main, `${clone()}; cd deps/lib; git checkout -qb other`);
    const away = 'git -C deps/lib checkout -q --detach HEAD~; git -C deps/lib checkout -q --detach HEAD';
    const task = await done(`rm -rf deps; ${clone()}; ${COMMIT}; ${away}`);
    expect(await kept(task, 'main')).to.equal('mine');
  });

  const IN_WORKTREE =
    'git -C deps/lib worktree add -q -b fix ../tree; git -C deps/tree commit -q --allow-empty -m mine; rm -r deps/tree';
  const kept = async (task, branch) => {
    await rig.files.keep(task);
    return sh(main, `git -C deps/lib log -1 --format=%s boxlog/${task.id}/${branch}`);
  };

  for (const flags of ['', '--depth 1', '--filter=blob:none', '--filter=tree:0']) {
    it(`has a commit kept that it made in a worktree of its owner's clone ${flags}`, async () => {
      sh(main, clone(flags));
      expect(await kept(await done(IN_WORKTREE), 'fix')).to.equal('mine');
    });
  }

  for (const flags of ['', '--depth 1']) {
    it(`has a commit kept that it pushed to a folder of its own, from its owner's clone ${flags}`, async () => {
      sh(main, clone(flags));
      const script = `git clone -q --bare "file://$PWD/up" ~/remote; cd deps/lib; git revert --no-edit HEAD
        git remote add mine ~/remote; git push -q mine main`;
      expect(await kept(await done(script), 'main')).to.equal('Revert "two"');
    });
  }

  it("is credited with none of its owner's commits and stashes", async () => {
    sh(main, `${clone()}; ${COMMIT}; cd deps/lib; for n in 3 4; do echo $n > a; git stash -q; done`);
    const { branches } = await rig.files.summary(await done(`git -C deps/lib checkout -qb fix; ${COMMIT}`));
    expect(branches.map(({ name, commits }) => [name.split('/').at(-1), commits])).to.eql([['fix', 1]]);
  });

  it("has the merge kept that a pull made in its owner's clone", async () => {
    sh(main, `${clone()}; ${COMMIT}; git -C up commit -q --allow-empty -m theirs`);
    expect(await kept(await done('git -C deps/lib pull -q --no-rebase --no-edit'), 'main')).to.match(/^Merge branch/);
  });

  it("names no commits after a mere fetch in its owner's clone", async () => {
    sh(main, `${clone()}; ${COMMIT}; git -C up commit -q --allow-empty -m theirs`);
    expect((await rig.files.summary(await done('git -C deps/lib fetch -q'))).branches).to.eql([]);
  });

  for (const filter of ['blob:none', 'tree:0']) {
    it(`is kept with its commit if it is partial (${filter}), and fetches the rest from a new remote`, async () => {
      const task = await done(`${clone(`--filter=${filter}`)}; ${COMMIT}`);
      await rig.files.keep(task);
      expect(rig.keeps.at(-1).branches.map(({ repository }) => repository)).to.eql(['deps/lib']);
      const look = `git status -s; git log --format=%s; git fsck; git remote add origin "file://${main}/up"`;
      expect(sh(main, `cd deps/lib; ${look}; git show HEAD~2:a`)).to.equal('mine\ntwo\nfirst\n1');
      expect(await isFreed(task)).to.equal(true);
    });
  }

  describe("if it is shallow, and its owner's clone is older", () => {
    const OLDER = 'git clone -q --no-checkout . deps/lib';

    it('holds up nothing', async () => {
      sh(main, 'cd up; git commit -q --allow-empty -m three');
      const task = await done(`${clone('--depth 1')}; echo 3 > a`);
      sh(main, OLDER);
      await rig.files.keep(task);
      expect(sh(main, 'cat a deps/lib/a')).to.equal('3\n2');
      expect(await isFreed(task)).to.equal(true);
    });

    it('has its commit wait until the history is there', async () => {
      sh(main, 'cd up; git commit -q --allow-empty -m three');
      const task = await done(`${clone('--depth 1')}; ${COMMIT}; echo 3 > a`);
      sh(main, OLDER);
      await rig.files.keep(task);
      expect([sh(main, 'cat a'), rig.keeps.at(-1).left, await isFreed(task)]).to.eql(['3', 1, false]);
      expect((await failure(rig.files.keep(task))).message).to.include('"deps/lib" rest on history');
      sh(main, 'git -C deps/lib fetch -q ../../up');
      await rig.files.keep(task);
      expect(sh(main, `git -C deps/lib log --format=%s boxlog/${task.id}/main`)).to.equal('mine\nthree\ntwo\nfirst');
    });
  });

  it('comes before a hundred that it only fetched, if it has a commit', async () => {
    const copies =
      'git clone -q --template= --no-hardlinks up deps/0; for n in $(seq 99); do cp -r deps/0 deps/$n; done';
    await rig.files.keep(await done(`${copies}; ${clone()}; ${COMMIT}`));
    expect(sh(main, 'git --git-dir=deps/lib/.git log -1 --format=%s')).to.equal('mine');
  });

  it('is named as a submodule that it removed again only if it has commits', async () => {
    const submodule = 'git -c protocol.file.allow=always submodule -q';
    const task = await done(`${submodule} add "file://$PWD/up" sub; ${submodule} deinit -f sub`);
    expect((await rig.files.summary(task)).leftOut).to.eql([]);
    const commits = 'git -C sub branch mine $(git -C sub commit-tree -m mine HEAD^{tree})';
    const other = await done(`${submodule} add "file://$PWD/up" sub; ${commits}; ${submodule} deinit -f sub`);
    expect((await rig.files.summary(other)).leftOut.join()).to.include('not checked out');
  });
});

describeAsRoot('a follow-up that changes nothing', () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(false);
  });
  afterEach(() => rig.close());

  function mount(image, at) {
    sh(rig.root, `mkdir -p ${at}; mount -o loop ${image} ${at}`);
    rig.cleanups.push(() => sh(rig.root, `umount --lazy ${at}`));
  }

  it('has the repository that the earlier task made on disk once it is done', async () => {
    sh(rig.root, 'PATH=$PATH:/sbin mkfs.ext4 -q image 100m');
    mount('image', 'home');
    sh(rig.root, 'mkdir home/tasks');
    const on = { folder: rig.folder(), git: AUTHOR };
    const first = await rig.done('git init -q; git commit -q --allow-empty -m mine', on);
    const { id } = await rig.done('true', { ...on, continues: first.id });
    // A copy of the image holds what a power cut would leave.
    sh(rig.root, 'cp image cut');
    mount('cut', 'after');
    expect(sh(rig.root, `git --git-dir=after/tasks/${id}/files/packs/own-0 log --format=%s`)).to.equal('mine');
  });
});
