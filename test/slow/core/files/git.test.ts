import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { AUTHOR, refsOf, repository, sh } from '../../../core/files/git.ts';
import { describeAsRoot, describeBothWays, failure, put, Rig, snapshot } from '../../../core/sandbox/rig.ts';

const FILES = { 'app/a': '1\n', top: 'top\n', '.gitignore': '*.log\n' };
const COMMIT = 'echo 2 >> app/a; git commit -qam second';
const PRUNE = 'git reflog expire --expire=now --all; git gc -q --prune=now';
const REWRITE = `echo other > top; git commit -qa --amend -m other; ${PRUNE}`;
const INIT = 'git init -q -b main; echo 1 > a; git add a; git commit -qm one';

describeBothWays('git in a task', (isolated) => {
  let rig: Rig;
  let main: string;
  beforeEach(() => {
    rig = new Rig(isolated);
    main = repository(join(rig.root, 'main'), FILES);
  });
  afterEach(() => rig.close());
  const on = (folder, more = {}) => ({ folder, git: AUTHOR, ...more });

  it('has its commits, stashes and tags kept as branches, and moves no other ref', async () => {
    const before = refsOf(main);
    const script = `${COMMIT}; git checkout -qb fix/it; echo 3 >> app/a; git commit -qam third; echo s >> top; git stash -q
      git checkout -q --detach main; echo t >> top; git commit -qam tagged; git tag v1; git checkout -q main
      git config core.fsmonitor ./run-me; echo 'touch ../hook-ran' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`;
    const task = await rig.done(script, on(main));
    const names = ['fix/it', 'main', 'stash-0', 'tags/v1'].map((name) => `boxlog/${task.id}/${name}`);
    expect(task.base).to.equal(sh(main, 'git rev-parse HEAD'));
    expect((await rig.files.summary(task)).branches.map(({ name }) => name)).to.eql(names);
    expect(await rig.show(task)).to.match(new RegExp(`^# 2 commits for the branch ${names[0]}: \\w{7} third\n`));

    await rig.files.keep(task);
    expect(refsOf(main).filter((ref) => !ref.includes('boxlog/'))).to.eql(before);
    expect(
      sh(main, `git log -1 --format='%an <%ae>' ${names[0]}; git show ${names[2]}:top; git fsck --strict`),
    ).to.equal('Some One <one@example.test>\ntop\ns');
    expect(sh(main, 'cat .git/config; ls .git/hooks ..')).to.not.match(/run-me|hook-ran|reference-transaction/);
    await rig.files.revert(task);
    expect(refsOf(main)).to.eql(before);
    expect(sh(main, 'git status --short')).to.equal('');
  });

  it('has its notes kept as a branch, and is spared by prune for a tag that is not kept', async () => {
    sh(main, 'git tag theirs; git tag moved; git symbolic-ref refs/tags/same refs/tags/theirs');
    const script = `git notes add -m noted; git tag -am release v2; ${COMMIT}; git tag -f moved
      git checkout -q --detach; git commit -qm apart --allow-empty; git tag -am said v3; git checkout -q main`;
    const task = await rig.done(script, on(main));
    await rig.files.keep(task);
    expect(sh(main, `git grep -h . boxlog/${task.id}/notes/commits`)).to.equal('noted');
    const [moved, v2, v3] = [`boxlog/${task.id}/main`, 'main', `boxlog/${task.id}/tags/v3`].map((name) =>
      sh(main, `git rev-parse ${name}`).slice(0, 7),
    );
    expect((await rig.files.summary(task)).leftOut).to.eql([
      `Keep makes no tags, so these stay with the task: "moved" at ${moved}, "v2" at ${v2}, "v3" at ${v3}.`,
    ]);
    expect((await rig.files.prune({ olderThanSeconds: 0 })).unkept).to.eql([task.id]);
  });

  const places = {
    'a linked worktree': ['git worktree add -q ../tree', 'tree', 'tree'],
    'a submodule': ['git init -q ../outer; cd ../outer; git submodule -q add ../main sub', 'outer/sub', 'main'],
    'a clone that borrows its objects': ['git clone -qs . ../clone', 'clone', 'main'],
  };
  for (const [what, [make, path, branch]] of Object.entries(places)) {
    it(`works in ${what}`, async () => {
      sh(main, make);
      const folder = join(rig.root, path);
      const task = await rig.done(`test -z "$(git status --short)"; ${COMMIT}; git log --format=%s`, on(folder));
      expect([task.stdout, task.stderr]).to.eql(['second\nfirst\n', '']);
      expect(sh(folder, 'git log --all --format=%s')).to.equal('first');
      await rig.files.keep(task);
      expect(sh(folder, `git show boxlog/${task.id}/${branch}:app/a; git status --short`)).to.equal('1\n2\n M app/a');
    });
  }

  it('keeps the commits of a submodule inside its folder', async () => {
    sh(main, 'git init -q ../outer; cd ../outer; git submodule -q add ../main sub; git commit -qm outer');
    const folder = join(rig.root, 'outer');
    const task = await rig.done(`cd sub; ${COMMIT}; cd ..; git commit -qam moved`, on(folder));
    await rig.files.keep(task);
    expect(sh(folder, `git -C sub log -1 --format=%s $(git rev-parse boxlog/${task.id}/main:sub)`)).to.equal('second');
  });

  it('reads the history in a subfolder, commits only that, and gives a patch that applies there', async () => {
    const folder = join(main, 'app');
    put(main, { untracked: 'private' });
    const script =
      'test ! -e ../untracked; git show HEAD:top; echo 2 >> a; touch x.log; git status --short; git add -A; git commit -qm second';
    const task = await rig.done(`${script}${isolated ? '; ! touch ../new' : ''}`, on(folder));
    expect(task.stdout).to.equal('top\n M a\n');
    fs.writeFileSync(join(rig.root, 'patch'), await rig.show(task, { ignored: false }), 'latin1');
    expect(sh(folder, 'git apply ../../patch; cat a; ls')).to.equal('1\n2\na');
    await rig.files.keep(task);
    expect(sh(main, `git diff --name-status main boxlog/${task.id}/main`)).to.equal('M\tapp/a');
  });

  it('makes one branch of all its work with --branch, and touches no file', async () => {
    put(main, { mine: 'not for the branch' });
    const task = await rig.done(`${COMMIT}; echo new > new; rm top; touch build.log`, on(main));
    const files = () => Object.entries(snapshot(main)).filter(([path]) => !path.startsWith('.git/'));
    const before = files();
    expect((await failure(rig.files.keep(task, { branch: 'main' }))).message).to.match(/has a branch "main" already/);
    expect((await failure(rig.files.keep(task, { branch: 'a..b' }))).code).to.equal('bad_request');
    await rig.files.keep(task, { branch: 'feature' });
    expect(files()).to.eql(before);
    expect(
      sh(
        main,
        "git branch --format='%(refname:short)'; git log --format=%an feature; git diff --name-status main feature",
      ),
    ).to.equal('feature\nmain\nSome One\nSome One\nOwner\nM\tapp/a\nA\tnew\nD\ttop');
    sh(main, 'git worktree add -q ../tree feature');
    expect((await failure(rig.files.revert(task))).message).to.match(/the branch "feature"/);
    sh(main, 'git worktree remove ../tree');
    await rig.files.revert(task);
    expect(refsOf(main)).to.have.length(1);
  });

  it('leaves a file out of that branch if the task made it a folder with nothing to commit', async () => {
    const script = `mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm sub
      rm top app/a; mkdir top app/a; touch app/a/build.log; echo new > app/new`;
    await rig.files.keep(await rig.done(script, on(main)), { branch: 'feature' });
    expect(sh(main, 'git diff --name-status main feature')).to.equal('D\tapp/a\nA\tapp/new\nA\tsub\nD\ttop');
  });

  it('sees no credential in the config, no hidden file, and is warned of one in the history', async () => {
    sh(
      main,
      `git remote add origin https://me:plum-8842@example.test/x.git; git config http.extraheader 'Authorization: plum-8842'
      git config url.https://plum-8842@example.test/.insteadOf x:; git config credential.helper '!echo plum-8842'; echo k > .env`,
    );
    const script = `! grep -r plum-8842 .git; test ! -e top; test ! -e .env; echo mine > .env; ${COMMIT}; git remote get-url origin; git ls-tree --name-only HEAD top`;
    const task = await rig.done(script, on(main, { hide: ['top', '.env*'] }));
    expect(task.stdout).to.equal('https://example.test/x.git\ntop\n');
    expect(task.warnings).to.eql(['Hidden, but still readable in the repository\'s history: "top".']);
    expect(await rig.show(task)).to.include('# The task made ".env", which is hidden');
    await rig.files.keep(task);
    expect(sh(main, 'cat top .env')).to.equal('top\nk');
  });

  // The last byte of "à" is a space in Latin-1, as which git's output is read.
  it('stays on a branch whose name ends in "à", also in a repository that it makes', async () => {
    sh(main, 'git checkout -qb voilà');
    const script = `git log --format=%s; mkdir new; cd new; ${INIT}; git checkout -qb déjà`;
    const task = await rig.done(script, on(main));
    expect([task.stdout, task.base]).to.eql(['first\n', sh(main, 'git rev-parse HEAD')]);
    await rig.files.keep(task);
    expect(sh(main, 'cd new; git branch --show-current; git status --short')).to.equal('déjà');
  });

  it('sees no credential that has an "à" in it', async () => {
    sh(main, 'git remote add a https://me:là-8842@example.test/x; git remote add b https://example.test/y?là-8842');
    const task = await rig.done('git remote get-url a; git remote get-url b', on(main));
    expect(task.stdout).to.equal('https://example.test/x\nhttps://example.test/y\n');
  });

  it("runs the repository's hooks where .git/hooks is a link to a folder of them", async () => {
    put(main, { 'hooks/pre-commit': '#!/bin/sh\necho checked\n' });
    sh(main, 'chmod +x hooks/*; rm -rf .git/hooks .git/info; ln -s ../hooks .git/hooks; ln -s ../hooks .git/info');
    expect((await rig.done(COMMIT, on(main))).stderr).to.equal('checked\n');
  });

  it('has one pin of the objects, and all of them, when its owner adds more as it starts', async () => {
    const files = Array.from({ length: 1500 }, (_, n) => [`${n % 30}/${n}`, String(n)]);
    const folder = repository(join(rig.root, 'busy'), Object.fromEntries(files));
    const adds = 'for n in $(seq 300); do echo more $n | git hash-object -w --stdin; sleep 0.02; done';
    const owner = spawn('sh', ['-c', adds], { cwd: folder, stdio: 'ignore' });
    try {
      for (let start = 0; start < 6; start++) await rig.done('git fsck --no-dangling --connectivity-only', { folder });
    } finally {
      owner.kill();
    }
    const layers = sh(join(rig.home.root, 'views'), 'ls -d */*/objects-* | cut -d/ -f2').split('\n');
    expect(layers).to.eql([...new Set(layers)]);
  });

  it('goes on working while its owner commits and packs', async () => {
    const { worker, said, finish } = await rig.start(
      `echo ready; read _; ${COMMIT}; git log --all --format=%s`,
      on(main),
    );
    await said();
    sh(main, 'echo more >> top; git commit -qam owner; git gc -q --prune=now');
    worker.stdin.end('\n');
    const task = await finish();
    expect(task.stdout).to.equal('second\nfirst\n');
    await rig.files.keep(task);
    expect(sh(main, `git log --format=%s boxlog/${task.id}/main`)).to.equal('second\nfirst');
  });

  it('has its commits kept after its owner has rewritten and pruned those that it built on', async () => {
    const task = await rig.done(COMMIT, on(main));
    sh(main, REWRITE);
    await rig.files.keep(task);
    const branch = `boxlog/${task.id}/main`;
    expect(sh(main, `git log --format=%s ${branch}; git show ${branch}:top; git fsck --strict`)).to.equal(
      'second\nfirst\ntop',
    );
  });

  for (const [kind, pack] of Object.entries({ loose: 'true', packed: 'git gc -q' })) {
    it(`goes on, and is kept, when its owner rewrites and prunes ${kind} commits during the run`, async () => {
      sh(main, `git update-ref refs/remotes/origin/main HEAD; ${pack}`);
      const old = sh(main, 'git rev-parse HEAD');
      const script = `${COMMIT}; echo ready; read _; git commit -q --allow-empty -m third; git show HEAD~2:top`;
      const { worker, said, finish } = await rig.start(script, on(main));
      const idle = await rig.done('touch new', on(main));
      await said();
      sh(main, `git update-ref -d refs/remotes/origin/main; ${REWRITE}; ! git cat-file -e ${old}`);
      worker.stdin.end('\n');
      const task = await finish();
      expect([task.stdout, task.stderr]).to.eql(['top\n', '']);
      await rig.done(`! git cat-file -e ${old}`, on(main));
      await rig.files.keep(idle, { branch: 'idle' });
      expect(sh(main, `git show idle:top; git branch -qD idle; ${PRUNE}; ! git cat-file -e ${old}`)).to.equal('top');
      await rig.files.keep(task);
      const branch = `boxlog/${task.id}/main`;
      expect(sh(main, `git log --format=%s ${branch}; git show ${branch}:top; git fsck --strict`)).to.equal(
        'third\nsecond\nfirst\ntop',
      );
    });
  }

  it('has its LFS objects kept, and what it committed in a worktree with no branch', async () => {
    const hash = sh(main, 'echo large | sha256sum').slice(0, 64);
    const place = `.git/lfs/objects/${hash.slice(0, 2)}/${hash.slice(2, 4)}`;
    const script = `mkdir -p ${place}; echo large > ${place}/${hash}; echo forged > ${place}/${'0'.repeat(64)}
      git worktree add -q --detach ~/tree; cd ~/tree; ${COMMIT}`;
    const task = await rig.done(script, on(main));
    await rig.files.keep(task);
    expect(sh(main, `git log -1 --format=%s boxlog/${task.id}/detached; grep -r . .git/lfs`)).to.equal(
      `second\n${place}/${hash}:large`,
    );
  });

  it('has its clones and commits in ignored folders and new submodules kept', async () => {
    sh(main, 'echo deps >> .git/info/exclude; git clone -q . deps/old; git clone -q . deps/idle');
    const commit = 'commit -q --allow-empty -m mine';
    const script = `git -C deps/old ${commit}; git -C deps/idle checkout -qb other; git clone -q . deps/fetched
      git -c protocol.file.allow=always submodule -q add "$PWD" sub; git -C sub ${commit}`;
    const task = await rig.done(script, on(main));
    expect((await rig.files.summary(task)).branches.map(({ repository }) => repository)).to.have.members([
      'sub',
      'deps/old',
      'deps/fetched',
    ]);
    await rig.files.keep(task);
    const logs = `git -C sub log --format=%s; git -C deps/old log --format=%s boxlog/${task.id}/main`;
    expect(sh(main, logs)).to.equal('mine\nfirst\nmine\nfirst');
    expect(sh(main, 'cd deps/fetched; git --git-dir=.git log --format=%s; git status -s')).to.equal('first');
    expect((await rig.files.prune({ olderThanSeconds: 0 })).tasks).to.eql([task.id]);
  });

  it('has a submodule that it only fetched kept as a repository', async () => {
    const submodule = 'git -c protocol.file.allow=always submodule -q';
    sh(main, `${submodule} add "$PWD" lib; git commit -qm lib; git clone -q . fresh; git clone -q . fresh/source`);
    const fresh = join(main, 'fresh');
    const script = `git config submodule.lib.url "$PWD/source"; ${submodule} update --init`;
    await rig.files.keep(await rig.done(script, on(fresh)));
    expect(sh(fresh, `${submodule} update --init; git -C lib log --format=%s; git status -s lib`)).to.equal('first');
  });

  it('has a repository that it made kept whole, without its config and hooks, and taken back by undo', async () => {
    const folder = put(join(rig.root, 'plain'), { old: 'old' });
    const script = `${INIT}; git tag -am v1 v1; git checkout -qb fix/it; echo 2 >> a; git commit -qam two; echo s >> a
      git stash -q; echo 3 >> a; git config core.fsmonitor ./run-me; touch .git/hooks/run-me; git clone -q --depth 1 "file://$PWD" thin`;
    const task = await rig.done(script, on(folder));
    expect(await rig.show(task))
      .to.match(/^# 2 commits for the branch fix\/it: /)
      .and.not.include('.git/');
    expect((await rig.files.prune({ olderThanSeconds: 0 })).unkept).to.eql([task.id]);
    await rig.files.keep(task);
    const look = `git status -sb; git log --format=%s; git tag; git show stash@{0}:a; git fsck --strict
      git -C thin log --format=%s; git -C thin fsck; ! grep -r run-me .git; test ! -e .git/hooks`;
    expect(sh(folder, look)).to.equal('## fix/it\n M a\n?? old\n?? thin/\ntwo\none\nv1\n1\n2\ns\ntwo');
    await rig.files.revert(task);
    expect(fs.readdirSync(folder)).to.eql(['old']);
  });

  it('puts no repository into a hidden folder', async () => {
    put(main, { 'secret/key': 'mine' });
    const task = await rig.done(`touch new; mkdir secret; cd secret; ${INIT}`, on(main, { hide: ['secret'] }));
    await rig.files.keep(task);
    expect(sh(main, 'ls -A secret')).to.equal('key');
  });

  it('adds branches to a repository of its own that is kept already, which undo then leaves whole', async () => {
    const task = await rig.done(`mkdir new; cd new; ${INIT}`, on(main));
    await rig.files.keep(task);
    const next = await rig.done('git -C new commit -q --allow-empty -m two', on(main, { continues: task.id }));
    await rig.files.keep(next);
    expect((await failure(rig.files.revert(task))).message).to.match(/new\/.git\/refs\/heads\/boxlog/);
    expect(sh(main, `cd new; git log --format=%s boxlog/${next.id}/main`)).to.equal('two\none');
  });

  it('names a repository that it broke, which prune spares, and loses no file', async () => {
    const task = await rig.done(`${COMMIT}; echo junk > .git/HEAD`, on(main));
    expect((await rig.files.summary(task)).leftOut.join('\n')).to.match(/could not be read/);
    await rig.files.keep(task);
    expect(sh(main, 'cat app/a')).to.equal('1\n2');
    expect((await rig.files.prune({ olderThanSeconds: 0 })).unkept).to.eql([task.id]);
  });
});

describeAsRoot("git in another user's folder", () => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(true);
  });
  afterEach(() => rig.close());

  it("writes the repository as that user, and runs nothing of the repository's", async () => {
    const folder = repository(join(rig.root, 'main'), FILES);
    const trap = `printf '#!/bin/sh\\ntouch ${folder}/ran\\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`;
    sh(folder, `${trap}; git config core.fsmonitor 'touch ${folder}/ran'; chown -R 4001:4001 .; chmod -R go= .`);
    const task = await rig.done(`rm .git/hooks/*; ${COMMIT}; mkdir new; cd new; ${INIT}`, { folder, git: AUTHOR });
    sh(folder, `rm .git/hooks/*; git config --unset core.fsmonitor; ${REWRITE}; ${trap}; chown -R 4001:4001 .`);
    sh(folder, `git config core.fsmonitor 'touch ${folder}/ran'; chown 4001 .git/config`);
    await rig.files.keep(task, { branch: 'all' });
    await rig.files.keep(task);
    expect(sh(folder, 'git -C new log --format=%s')).to.equal('one');
    expect(
      sh(folder, `find . ! -uid 4001 -o -name ran; ls .git/refs/heads/all .git/refs/heads/boxlog/${task.id}`),
    ).to.match(/^\.git.*main$/s);
  });

  it('has copies of the objects of a repository on another disk', async () => {
    const folder = repository(fs.mkdtempSync('/dev/shm/boxlog-test-'), FILES);
    rig.cleanups.push(() => fs.rmSync(folder, { recursive: true }));
    await rig.done('true', { folder });
    sh(folder, 'git commit -q --allow-empty -m more');
    const task = await rig.done(COMMIT, { folder, git: AUTHOR });
    sh(folder, REWRITE);
    await rig.files.keep(task);
    expect(sh(folder, `git log --format=%s boxlog/${task.id}/main`)).to.equal('second\nmore\nfirst');
  });

  it("is not given a repository that is someone else's", async () => {
    const main = repository(join(rig.root, 'main'), FILES);
    sh(main, 'git worktree add -q ../tree; git clone -qs . ../clone; chown -R 4001 ../tree ../clone app');
    for (const name of ['tree', 'clone', 'main/app']) {
      const task = await rig.done('! git log; test ! -e /box/git', { folder: join(rig.root, name) });
      expect(task.warnings.join()).to.match(/does not belong to the folder's owner/);
    }
  });
});
