import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { identityOf } from '../../../../core/files/keep/record.ts';
import { dateArrivals } from '../../../../core/files/keep/times.ts';
import { repository, sh } from '../../../core/files/git.ts';
import { describeBothWays, failure, put, Rig } from '../../../core/sandbox/rig.ts';
import { folders } from '../../../support.ts';

const MAKEFILE = 'out: one two\n\t(cat one two; head -c 1 /dev/zero) > out\n';
const TEXT_MAKEFILE = 'out: one two\n\tcat one two > out\n';
const ANYWHERE = 'out: one two\n\tcat $^ > out\n';
/** Longer than a tick of the kernel's clock, so that what follows has a later time. */
const TICK = 'sleep 0.03';

const KINDS = {
  'a plain folder': { files: {} },
  'a folder that ignores its output': { files: { '.gitignore': 'out\n', Makefile: TEXT_MAKEFILE } },
  'a repository': { files: {}, isRepository: true },
  'a repository that ignores its output': {
    files: { '.gitignore': 'out\n', Makefile: TEXT_MAKEFILE },
    isRepository: true,
  },
};

describeBothWays('make, after a keep', (isolated) => {
  const elsewhere = folders();
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated);
  });
  afterEach(() => rig.close());

  function project({ files, isRepository }) {
    const all = { Makefile: MAKEFILE, one: 'a', two: 'b', ...files };
    const folder = isRepository ? repository(rig.folder(), all) : rig.folder(all);
    sh(folder, TICK);
    return folder;
  }
  /** The owner saves these files after the task has begun, and before its script does anything. */
  async function editedDuring(script, folder, files) {
    const { said, finish } = await rig.start(`echo begun; sleep 0.5; ${script}`, { folder });
    await said();
    sh(folder, TICK);
    put(folder, files);
    return finish();
  }
  const built = (folder) => sh(folder, `${TICK}; make -s; tr -d '\\0' < out`);
  /** Of a task that is not confined, keep cannot know what else it has read. */
  const ASKED_IF_UNCONFINED = isolated ? undefined : true;
  const times = (folder, names = '*') => sh(folder, `stat -c '%n %.9Y' ${names}`);

  for (const [kind, how] of Object.entries(KINDS)) {
    describe(`in ${kind}`, () => {
      it('builds a source that the task wrote before its owner built', async () => {
        const folder = project(how);
        const task = await rig.done('printf A > one', { folder });
        expect(built(folder)).to.equal('ab');
        await rig.files.keep(task);
        expect(built(folder)).to.equal('Ab');
        expect(rig.keeps.at(-1).rebuild).to.equal(true);
      });

      it('builds both sides after its owner has edited and built again', async () => {
        const folder = project(how);
        built(folder);
        const task = await rig.done('printf A > one', { folder });
        sh(folder, `${TICK}; printf B > two`);
        expect(built(folder)).to.equal('aB');
        await rig.files.keep(task);
        expect(built(folder)).to.equal('AB');
      });

      it("builds a source that its owner wrote before the task's build", async () => {
        const folder = project(how);
        const task = await editedDuring(`printf A > one; ${TICK}; make -s`, folder, { two: 'B' });
        await rig.files.keep(task);
        expect(built(folder)).to.equal('AB');
      });

      it('builds the old source again after an undo', async () => {
        const folder = project(how);
        const task = await rig.done('printf A > one', { folder });
        await rig.files.keep(task);
        expect(built(folder)).to.equal('Ab');
        await rig.files.prune();
        await rig.files.revert(task);
        expect(built(folder)).to.equal('ab');
        expect(rig.keeps.at(-1)).to.include({ result: 'reverted', rebuild: true });
      });

      it('builds a source that the task wrote before its owner built outside the folder', async () => {
        const [folder, outside] = [project({ ...how, files: { ...how.files, Makefile: ANYWHERE } }), elsewhere()];
        const builtOutside = () => sh(outside, `${TICK}; make -s -f ${folder}/Makefile VPATH=${folder}; cat out`);
        const task = await rig.done('printf A > one', { folder });
        expect(builtOutside()).to.equal('ab');
        await rig.files.keep(task);
        expect(builtOutside()).to.equal('Ab');
        expect(rig.keeps.at(-1).rebuild).to.equal(ASKED_IF_UNCONFINED);
      });

      it('builds what the task left stale, also after a follow-up', async () => {
        const folder = project(how);
        const first = await rig.done(`echo > notes; printf A > one; ${TICK}; make -s`, { folder });
        await rig.files.keep(first);
        const script = `printf C > one; ${TICK}; make -s; ${TICK}; printf B > two`;
        await rig.files.keep(await rig.done(script, { folder, continues: first.id }));
        expect(built(folder)).to.equal('CB');
      });

      it("builds an input outside the folder that changed after the task's build", async () => {
        const outside = put(elsewhere(), { far: 'x' });
        const Makefile = (how.files.Makefile ?? MAKEFILE).replaceAll('two', `${outside}/far`);
        const folder = project({ ...how, files: { ...how.files, Makefile } });
        const task = await rig.done('make -s', { folder, mounts: [outside] });
        sh(outside, `${TICK}; printf X > far`);
        await rig.files.keep(task);
        expect(built(folder)).to.equal('aX');
      });

      it('finds every time as it was after keeps in parts and an undo', async () => {
        const folder = project(how);
        const before = times(folder);
        const script = `printf A > one; ${TICK}; make -s; ${TICK}; printf B > two; stat -c '%n %.9Y' one out two > seen`;
        const task = await rig.done(script, { folder });
        await rig.files.keep(task, { paths: ['two'] });
        await rig.files.keep(task);
        expect(times(folder, 'one out two')).to.equal(sh(folder, 'cat seen'));
        await rig.files.revert(task);
        expect(times(folder)).to.equal(before);
      });
    });
  }

  for (const isFollowUp of [false, true]) {
    it(`builds a source again that ${isFollowUp ? 'a follow-up' : 'the task'} restored after the build`, async () => {
      const folder = project(KINDS['a repository']);
      const [change, restore] = [`printf X > one; ${TICK}; make -s; ${TICK}`, 'git checkout -q one'];
      const first = await rig.done(isFollowUp ? change : `${change}; ${restore}`, { folder });
      await rig.files.keep(isFollowUp ? await rig.done(restore, { folder, continues: first.id }) : first);
      expect(built(folder)).to.equal('ab');
    });
  }

  it('is asked for once outputs arrive, but not for a cache', async () => {
    const folder = project({ files: { '.gitignore': 'out\n__pycache__\n' } });
    await rig.files.keep(await rig.done('printf A > one; mkdir __pycache__; echo > __pycache__/a.pyc', { folder }));
    expect(rig.keeps.at(-1).rebuild).to.equal(ASKED_IF_UNCONFINED);
    sh(folder, TICK);
    await rig.files.keep(await rig.done('make -s', { folder }));
    expect(rig.keeps.at(-1).rebuild).to.equal(true);
  });

  it('is asked for where the Makefile lies beyond the search', async () => {
    const folder = rig.folder({ 'many/deep/Makefile': MAKEFILE, 'src/one': 'a' });
    sh(folder, `seq 10001 | xargs touch; ${TICK}`);
    await rig.files.keep(await rig.done('printf A > src/one', { folder }));
    expect(rig.keeps.at(-1).rebuild).to.equal(true);
  });

  describe('with an output that looks like a source', () => {
    const files = { Makefile: TEXT_MAKEFILE, out: 'ab' };

    for (const [kind, more, written] of [
      ['binary', {}, 'B\\0'],
      ['ignored', { '.gitignore': 'two\n' }, 'B'],
    ]) {
      it(`builds what the task left stale against a source that is ${kind}`, async () => {
        const folder = project({ files: { ...files, ...more }, isRepository: true });
        const script = `printf A > one; ${TICK}; make -s; ${TICK}; printf '${written}' > two`;
        await rig.files.keep(await rig.done(script, { folder }));
        expect(rig.keeps.at(-1).rebuild).to.equal(true);
        if (isolated) expect(built(folder)).to.equal('AB');
      });
    }

    for (const [what, input, change] of [
      ['a toolchain', 'TOOLS/bin/gen', 'echo >> TOOLS/bin/gen'],
      ["git's HEAD", '.git/HEAD', 'git checkout -qb release'],
      ["a folder's names", 'list', 'rm list/b'],
      ['the names beside the output', '.', 'rm two'],
      ['the file behind a link', 'link', 'touch new; ln -sfn new link'],
    ]) {
      for (const [how, target, script] of [
        ['', 'out', 'make -s'],
        [', though the task made the output by hand', 'out', 'echo > out'],
        ...(/^TOOLS|HEAD$/.test(input)
          ? [[', by a rule that only make can read', '$(shell echo out)', 'make -s']]
          : []),
      ]) {
        it(`builds again once ${what} changed${how}`, async () => {
          const tools = put(elsewhere(), { 'bin/gen': '' });
          const Makefile = `${target}: ${input.replace('TOOLS', tools)}\n\techo > out\n`;
          const folder = project({ files: { Makefile, 'list/a': '', 'list/b': '' }, isRepository: true });
          sh(folder, `ln -s one link; ${TICK}`);
          const task = await rig.done(script, { folder, toolchains: [tools] });
          sh(folder, `${TICK}; ${change.replace('TOOLS', tools)}`);
          await rig.files.keep(task);
          expect([sh(folder, 'make -q || echo $?'), rig.keeps.at(-1).rebuild]).to.eql(['1', true]);
        });
      }
    }

    it("builds what lacks its owner's edit from before the task's build", async () => {
      const folder = project({ files, isRepository: true });
      await rig.files.keep(await editedDuring(`printf A > one; ${TICK}; make -s`, folder, { two: 'B' }));
      expect(built(folder)).to.equal('AB');
    });

    it('builds what lacks an edit, though its owner then built something else', async () => {
      const folder = project({ files, isRepository: true });
      const task = await rig.done('printf A > one; make -s', { folder });
      sh(folder, `${TICK}; printf B > two; ${TICK}; head -c 1 /dev/zero > else`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('AB');
    });

    it('builds what was stale before the task, after an undo', async () => {
      const folder = project({ files, isRepository: true });
      sh(folder, `printf B > two; ${TICK}`);
      const task = await rig.done('make -s', { folder });
      await rig.files.keep(task);
      sh(folder, `${TICK}; head -c 1 /dev/zero > else`);
      await rig.files.revert(task);
      expect(built(folder)).to.equal('aB');
    });

    it('builds a source outside the folder after a commit that no rule names', async () => {
      const [folder, outside] = [project({ files: { Makefile: ANYWHERE }, isRepository: true }), elsewhere()];
      const builtOutside = () => sh(outside, `${TICK}; make -s -f ${folder}/Makefile VPATH=${folder}; cat out`);
      const task = await rig.done('make -n; printf A > one', { folder });
      sh(folder, 'git commit -q --allow-empty -m more');
      expect(builtOutside()).to.equal('ab');
      await rig.files.keep(task);
      expect(builtOutside()).to.equal('Ab');
    });

    for (const [how, script, isFollowedUp] of [
      ['', 'make -s'],
      [', also after a follow-up', 'make -s', true],
      [', also if the task made the output by hand', 'cat TOOLS/share/deep/in > out'],
      [', also if the task named it with a blank', 'cat "TOOLS/share/deep/in too" > out'],
    ]) {
      it(`sees that an input has changed deep in a toolchain${how}`, async function () {
        if (!isolated) this.skip();
        const tools = put(elsewhere(), { 'share/deep/in': 'x' });
        sh(tools, 'seq 1001 | xargs touch; ln share/deep/in "share/deep/in too"');
        const folder = project({ files: { Makefile: `out: ${tools}/share/deep/in\n\tcat $< > out\n` } });
        const first = await rig.done(script.replace('TOOLS', tools), { folder, toolchains: [tools] });
        const task = isFollowedUp ? await rig.done('echo > notes', { folder, continues: first.id }) : first;
        sh(tools, `${TICK}; printf X > share/deep/in`);
        await rig.files.keep(task);
        expect(rig.keeps.at(-1).rebuild).to.equal(true);
        expect(built(folder)).to.equal('X');
      });
    }

    for (const [what, script, fields] of [
      ['ran a build tool', 'make -s'],
      ['has no programs on record', 'echo > notes', { record: { programs: false } }],
    ]) {
      it(`is asked for after a task that ${what}`, async () => {
        await rig.files.keep(
          await rig.done(script, { folder: project({ files: { Makefile: TEXT_MAKEFILE } }), ...fields }),
        );
        expect(rig.keeps.at(-1).rebuild).to.equal(true);
      });
    }

    it('builds a source that the task built in the folder, and its owner outside it', async function () {
      if (!isolated) this.skip();
      const [folder, outside] = [project({ files: { Makefile: ANYWHERE, '.gitignore': 'log\n' } }), elsewhere()];
      const builtOutside = () => sh(outside, `${TICK}; make -s -f ${folder}/Makefile VPATH=${folder}; cat out`);
      const task = await rig.done('printf A > one; make -n > log', { folder });
      expect(builtOutside()).to.equal('ab');
      sh(folder, 'touch .one.swp; rm .one.swp');
      await rig.files.keep(task);
      expect(builtOutside()).to.equal('Ab');
    });

    it('builds generated code that the task left stale', async () => {
      const folder = project({ files: { Makefile: 'out: b.c\n\tcp b.c out\nb.c: one\n\tcp one b.c\n' } });
      await rig.files.keep(await rig.done(`make -s b.c; ${TICK}; printf A > one`, { folder }));
      expect(built(folder)).to.equal('A');
    });

    it('is asked for in a worktree once a tag is made', async () => {
      const main = project({ files, isRepository: true });
      sh(main, `git worktree add -q ../tree; ${TICK}`);
      const folder = join(main, '../tree');
      await rig.files.keep(await rig.done('echo > notes', { folder }));
      expect(rig.keeps.at(-1).rebuild).to.equal(ASKED_IF_UNCONFINED);
      sh(folder, TICK);
      const task = await rig.done('printf A > one', { folder });
      sh(main, 'git tag v2');
      await rig.files.keep(task);
      expect(rig.keeps.at(-1).rebuild).to.equal(true);
    });

    it('builds what depends on a folder to which the task then added', async () => {
      const folder = project({ files: { Makefile: 'out: list\n\tls list | xargs > out\n', 'list/a': '' } });
      await rig.files.keep(await rig.done(`make -s; ${TICK}; touch list/b`, { folder }));
      expect(built(folder)).to.equal('a b');
    });

    it('is asked for after the task restored a source', async () => {
      const folder = project({ files, isRepository: true });
      await rig.files.keep(await rig.done(`printf X > one; make -s; ${TICK}; git checkout -q one`, { folder }));
      expect(rig.keeps.at(-1).rebuild).to.equal(true);
    });

    for (const mounted of ['', '/deep/far']) {
      it(`is asked for only once a mounted ${mounted ? 'file' : 'folder'} has changed, also after a follow-up`, async () => {
        const outside = put(elsewhere(), { 'deep/far': 'x' });
        const [folder, mounts] = [project({ files }), [outside + mounted]];
        await rig.files.keep(await rig.done('echo > notes', { folder, mounts }));
        expect(rig.keeps.at(-1).rebuild).to.equal(ASKED_IF_UNCONFINED);
        sh(folder, TICK);
        const { id } = await rig.done('echo >> out', { folder, mounts });
        sh(outside, `${TICK}; printf X > deep/far`);
        await rig.files.keep(await rig.done('true', { folder, continues: id }));
        expect(rig.keeps.at(-1).rebuild).to.equal(true);
      });
    }
  });

  describe('with a generated file that an output is made from', () => {
    const COPIES = 'cat a.def b.def > gen';
    const COMPARES = 'cat a.def b.def > new; cmp -s new gen || cp new gen; rm new';
    const [COMMENT, BUILD] = ['echo "#" >> Makefile', `${TICK}; printf M > main; ${TICK}; make -s; ${TICK}`];
    const OTHER_BUILD = `printf B > b.def; ${TICK}; make -s more`;
    function generating(rule) {
      const Makefile = `out: main gen\n\tcat main gen > out\n${rule}\n`;
      const folder = project({ files: { Makefile, main: 'm', 'a.def': 'a', 'b.def': 'b', '.gitignore': 'out\n' } });
      sh(folder, `${COPIES}; ${TICK}; make -s; ${TICK}`);
      return folder;
    }

    for (const [what, rule, owner, expected] of [
      ['a recipe that compares, after a build', `gen: *.def Makefile\n\t${COMPARES}`, `${COMMENT}; ${BUILD}`, 'MAb'],
      ['a recipe that compares, before an edit', `gen: *.def Makefile\n\t${COMPARES}`, `${BUILD}; ${COMMENT}`, 'MAb'],
      ['a rule that is off', `ifdef ON\ngen: *.def Makefile\n\t${COPIES}\nendif`, `${COMMENT}; ${BUILD}`, 'MAb'],
      ['unknown inputs, after a build', `gen: $(shell echo b.def)\n\t${COPIES}`, BUILD, 'MAb'],
      ['a rule that the build did not use', `more: b.def\n\tcp $< $@\ngen: *.def\n\t${COPIES}`, OTHER_BUILD, 'mAB'],
      ['a wildcard', `gen: $(wildcard *.def)\n\t${COPIES}`, `printf B > b.def; ${TICK}; printf '\\0' > else`, 'mAB'],
    ]) {
      it(`builds both sides' changes through ${what}`, async () => {
        const folder = generating(rule);
        const { said, finish } = await rig.start(`echo begun; sleep 0.8; printf A > a.def; ${COPIES}`, { folder });
        await said();
        sh(folder, `${TICK}; ${owner}`);
        await rig.files.keep(await finish());
        expect(built(folder)).to.equal(expected);
      });
    }

    for (const [what, rule] of [
      ['unknown inputs', `gen: $(shell ls *.def)\n\t${COPIES}`],
      ['a recipe that compares', `gen: a.def b.def\n\t${COMPARES}`],
    ]) {
      it(`builds a later edit through ${what}, although something else was then written`, async () => {
        const folder = generating(rule);
        const task = await rig.done(`printf A > a.def; ${TICK}; make -s gen`, { folder });
        sh(folder, `${TICK}; printf B > b.def; ${TICK}; printf '\\0' > else`);
        await rig.files.keep(task);
        expect(built(folder)).to.equal('mAB');
      });
    }

    it("builds an edit to an unknown input from before the task's build", async () => {
      const folder = generating(`gen: $(shell ls *.def)\n\t${COPIES}`);
      await rig.files.keep(await editedDuring(`printf A > a.def; ${TICK}; make -s gen`, folder, { 'b.def': 'B' }));
      expect(built(folder)).to.equal('mAB');
    });

    it('builds an edit to an unknown input from before another build, if the task only removed an input', async () => {
      const folder = generating('gen: $(shell ls *.def)\n\tcat $^ > gen\nmore: b.def\n\tcp $< $@');
      const task = await rig.done('rm a.def; make -sB gen', { folder });
      sh(folder, `${TICK}; ${OTHER_BUILD}`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('mB');
    });

    it("builds the task's change through two recipes that compare", async () => {
      const copies = 'cmp -s $< $@ || cp $< $@';
      const folder = generating(`gen: mid Makefile\n\t${copies}\nmid: a.def Makefile\n\t${copies}`);
      const task = await rig.done(`printf A > a.def; ${TICK}; make -s gen`, { folder });
      sh(folder, `${TICK}; ${COMMENT}; ${BUILD}`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('MA');
    });

    it("leaves the task's own edit to that file if no input has changed", async () => {
      const folder = generating(`gen: $(shell ls *.def)\n\t${COPIES}`);
      await rig.files.keep(await editedDuring('printf + >> gen', folder, { notes: '' }));
      expect(built(folder)).to.equal('mab+');
    });

    describe('that is a header', () => {
      const forHeader = (recipe) => recipe.replaceAll('gen', 'gen.h');
      const OTHER = `${TICK}; printf B > b.def; ${TICK}; make -s other; ${TICK}`;
      function withHeader(rules, recipe) {
        const Makefile = `${rules}\ngen.h: a.def b.def Makefile\n\t${forHeader(recipe)}\nother: main\n\tcp $< $@\n`;
        const folder = project({ files: { Makefile, main: 'm', 'a.def': 'a', 'b.def': 'b', '.gitignore': 'out\n' } });
        sh(folder, `${TICK}; make -s; ${TICK}`);
        return folder;
      }
      const NAMED = 'out: main gen.h\n\tcat $^ > out';

      for (const [how, recipe] of Object.entries({ copies: COPIES, compares: COMPARES })) {
        it(`builds an edit from before a build of another target, with a recipe that ${how}`, async () => {
          const folder = withHeader(NAMED, recipe);
          const task = await rig.done(`printf A > a.def; ${TICK}; make -s gen.h`, { folder });
          sh(folder, OTHER);
          await rig.files.keep(task);
          expect(built(folder)).to.equal('mAB');
        });

        it(`builds such an edit after an undo, with a recipe that ${how}`, async () => {
          const folder = withHeader(NAMED, recipe);
          const task = await rig.done(`printf A > a.def; ${TICK}; make -s gen.h`, { folder });
          await rig.files.keep(task);
          sh(folder, `make -s; ${OTHER}`);
          await rig.files.revert(task);
          expect(built(folder)).to.equal('maB');
        });
      }

      it('builds such an edit if the task only made the header', async () => {
        const folder = withHeader(NAMED, COPIES);
        sh(folder, 'rm gen.h');
        const task = await rig.done('make -s gen.h', { folder });
        sh(folder, OTHER);
        await rig.files.keep(task);
        expect(built(folder)).to.equal('maB');
      });

      it("builds the task's change into an output whose rule cannot be read", async () => {
        const folder = withHeader('$(shell echo out): main gen.h\n\tcat $^ > out', COMPARES);
        const task = await rig.done(`printf A > a.def; ${TICK}; make -s gen.h`, { folder });
        sh(folder, `${TICK}; ${COMMENT}; ${BUILD}`);
        await rig.files.keep(task);
        expect(built(folder)).to.equal('MAb');
      });
    });

    it('builds a header that no rule names, and that a script writes only on a change', async () => {
      const Makefile = 'out: main\n\tcat main gen.h > out\ngen.h: a.def Makefile\n\tsh gen.sh\n';
      const files = { Makefile, main: 'm', 'a.def': 'a', 'gen.sh': 'cmp -s a.def gen.h || cp a.def gen.h' };
      const folder = project({ files: { ...files, 'gen.h': 'a' } });
      const task = await rig.done('printf A > a.def; make -s gen.h', { folder });
      sh(folder, `${TICK}; ${COMMENT}; ${BUILD}`);
      await rig.files.keep(task);
      expect(sh(folder, 'ls -t gen.h out | xargs')).to.equal('gen.h out');
    });

    it('builds an ignored one with unknown inputs, which lacks an edit from before a build', async () => {
      const folder = project({
        files: { Makefile: ANYWHERE.replace('two', '$(shell echo two)'), '.gitignore': 'out\n' },
      });
      const task = await rig.done('make -s', { folder });
      sh(folder, `${TICK}; printf B > two; ${TICK}; printf '\\0' > else; ${TICK}; echo > notes`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('aB');
    });

    it('builds the old file again after an undo, although its recipe compares', async () => {
      const folder = generating(`gen: a.def Makefile\n\t${COMPARES}`);
      const task = await rig.done('printf A > a.def; make -s gen', { folder });
      await rig.files.keep(task);
      sh(folder, `${TICK}; ${COMMENT}; ${BUILD}`);
      await rig.files.revert(task);
      expect(built(folder)).to.equal('Mab');
    });
  });

  it("finds the task's fresh build current", async function () {
    if (!isolated) this.skip();
    const folder = project(KINDS['a repository that ignores its output']);
    await rig.files.keep(await rig.done(`printf A > one; ${TICK}; make -s`, { folder }));
    expect(sh(folder, 'make -q; echo $?')).to.equal('0');
  });

  it('builds the old source again after an undo that leaves only the ignored files that have changed', async () => {
    const files = { '.gitignore': 'out\nlocal\n', Makefile: TEXT_MAKEFILE };
    const folder = put(project({ files, isRepository: true }), { local: 'mine' });
    const task = await rig.done(`printf A | tee one > local; make -s; ${TICK}; printf B > two`, { folder });
    await rig.files.keep(task);
    expect(built(folder)).to.equal('AB');
    expect((await failure(rig.files.revert(task))).message).to.match(/in "out"\. .* --leave-ignored$/);
    put(folder, { one: 'edited' });
    expect((await failure(rig.files.revert(task, {}, { leaveIgnored: true }))).message).to.match(/"one", "out"\.$/);
    put(folder, { one: 'A' });
    await rig.files.revert(task, {}, { leaveIgnored: true });
    expect(rig.keeps.at(-1).changes.map(({ path }) => path)).to.eql(['local', 'one', 'two']);
    expect([sh(folder, 'cat local out'), built(folder)]).to.eql(['mineAB', 'ab']);
  });

  it('saves, out of sight of git, what stood in the place of the ignored files that an undo leaves', async () => {
    const folder = project({ files: { '.gitignore': '.env\n*.db\ndist/\n' }, isRepository: true });
    put(folder, { '.env': 'own setting', 'data/dev.db': 'own rows', 'dist/js/app-1.js': 'own bundle' });
    sh(folder, `chmod 640 .env; ${TICK}`);
    const script = 'printf A | tee one .env dist/js/app-2.js; rm data/dev.db dist/js/app-1.js';
    const task = await rig.done(script, { folder });
    await rig.files.keep(task);
    sh(folder, 'printf + >> .env; : > data/dev.db; rm -r dist');
    expect((await failure(rig.files.revert(task))).message).to.match(/"dist", .* --leave-ignored$/);
    await rig.files.revert(task, {}, { leaveIgnored: true });
    const { saved, changes } = rig.keeps.at(-1);
    expect(changes).to.eql([{ path: 'one', change: 'modified', sha256: changes[0].sha256 }]);
    expect(sh(folder, 'cat one .env data/dev.db; test ! -e dist; git status --short')).to.equal('aA+');
    expect(sh(folder, `cd ${saved}/old; grep -r . | sort; stat -c %a .. .env`).split('\n')).to.have.members([
      '.env:own setting',
      'data/dev.db:own rows',
      'dist/js/app-1.js:own bundle',
      '700',
      '640',
    ]);
    expect((await rig.done('grep -rl "own setting" . || echo none', { folder, hide: ['./.env'] })).stdout).to.equal(
      'none\n',
    );
  });

  it('finds the same order after a crash in the middle of the dating', () => {
    const base = rig.folder({ first: '', second: '', third: '' });
    sh(base, `for name in first second third; do touch $name; ${TICK}; done`);
    const moves = ['first', 'second', 'third'].map((path) => ({
      path,
      to: { kind: 'file', identity: identityOf(statSync(join(base, path))) },
    }));
    const dating = { prefix: '', began: 1, builtAt: Date.now(), outputs: [] };
    const keep = { base, owner: statSync(base), direction: 'kept', dating };
    dateArrivals({ ...keep, moves: moves.slice(0, 2) });
    dateArrivals({ ...keep, moves });
    expect(sh(base, 'ls -t | xargs')).to.equal('third second first');
  });

  it('is no reason to change a time in a folder that has no Makefile', async () => {
    const folder = rig.folder({ 'main.c': 'a' });
    await rig.files.keep(await rig.done("printf A > main.c; stat -c '%n %.9Y' main.c > seen", { folder }));
    expect(times(folder, 'main.c')).to.equal(sh(folder, 'cat seen'));
  });

  it('finds the order of the sources kept, and a time that was given on purpose', async () => {
    const folder = project(KINDS['a repository']);
    const script = `printf B > two; ${TICK}; printf A > one; ln one twin; printf x > old; touch -d @1000000000 old`;
    const task = await rig.done(script, { folder });
    sh(folder, `${TICK}; head -c 1 /dev/zero > mine; ${TICK}`);
    await rig.files.keep(task);
    expect(sh(folder, 'ls -t one two mine old | xargs; stat -c %Y old')).to.equal('one two mine old\n1000000000');
  });

  it("builds again where the task's binary output lacks what its owner wrote in a new file", async () => {
    const folder = rig.folder({
      Makefile: 'out: $(wildcard *.txt)\n\t(cat $^; head -c 1 /dev/zero) > out\n',
      'a.txt': 'a',
    });
    const task = await editedDuring('make -s', folder, { 'b.txt': 'b' });
    await rig.files.keep(task);
    expect(built(folder)).to.equal('ab');
  });

  it('builds a subfolder that its owner built from the top of the repository', async () => {
    const top = repository(rig.folder(), {
      Makefile: 'out: src/one\n\tcp src/one out\n',
      '.gitignore': 'out',
      'src/one': 'a',
    });
    const task = await rig.done(`${TICK}; printf A > one`, { folder: join(top, 'src') });
    expect(built(top)).to.equal('a');
    await rig.files.keep(task);
    expect(built(top)).to.equal('A');
  });

  for (const isRepository of [true, false]) {
    it(`dates no text output past its owner's edit, ${isRepository ? 'in a repository' : 'in a plain folder'}`, async () => {
      const folder = project({ files: { Makefile: TEXT_MAKEFILE, out: 'ab' }, isRepository });
      const task = await rig.done(`printf A > one; ${TICK}; make -s`, { folder });
      sh(folder, `${TICK}; printf B > two; echo > notes; ${TICK}; head -c 1 /dev/zero > .two.swp`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('AB');
    });
  }

  it('builds a new source, and an ignored one, after its owner has built', async () => {
    const Makefile = 'out: $(wildcard *.t)\n\tcat $(sort $^) > out\n';
    const folder = repository(rig.folder(), { Makefile, '.gitignore': 'out\nlocal.t\n', 'a.t': 'a' });
    for (const [name, expected] of [
      ['n', 'an'],
      ['local', 'alocaln'],
    ]) {
      const task = await rig.done(`${TICK}; printf ${name} > ${name}.t`, { folder });
      sh(folder, `${TICK}; make -sB`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal(expected);
    }
  });

  it('builds a source after its owner has built an output that looks like a source', async () => {
    const folder = project({ files: { Makefile: TEXT_MAKEFILE } });
    const task = await rig.done('printf A > one', { folder });
    built(folder);
    await rig.files.keep(task);
    expect([built(folder), rig.keeps.at(-1).rebuild]).to.eql(['Ab', true]);
  });

  it('takes no old output for current after an undo, though its owner wrote an ignored log', async () => {
    const folder = project({ files: { '.gitignore': 'out\nlog\n', Makefile: TEXT_MAKEFILE } });
    built(folder);
    sh(folder, `${TICK}; printf B > two; ${TICK}`);
    const task = await rig.done('printf A > one; make -s', { folder });
    await rig.files.keep(task);
    sh(folder, `${TICK}; echo ran > log`);
    await rig.files.revert(task);
    expect(built(folder)).to.equal('aB');
  });

  for (const name of ['config.h', 'settings']) {
    it(`builds the ignored ${name}, which its owner edited after the task's build`, async () => {
      const Makefile = MAKEFILE.replaceAll('two', name);
      const folder = project({ files: { '.gitignore': `out\n${name}\n`, Makefile, [name]: 'b' } });
      const task = await rig.done('printf A > one; make -s', { folder });
      sh(folder, `${TICK}; printf B > ${name}`);
      await rig.files.keep(task);
      expect(built(folder)).to.equal('AB');
    });
  }

  it('builds an ignored header that the task edited, after its owner has built and edited', async () => {
    const Makefile = MAKEFILE.replaceAll('two', 'config.h');
    const folder = project({ files: { '.gitignore': 'out\nconfig.h\n', Makefile, 'config.h': 'b' } });
    const task = await rig.done('printf B > config.h', { folder });
    sh(folder, `${TICK}; make -s; echo > notes`);
    await rig.files.keep(task);
    expect(built(folder)).to.equal('aB');
  });

  for (const [after, files, script, request] of [
    ['a rename', { other: 'c' }, 'mv other one'],
    ['a part', {}, 'printf A | tee one > two', { paths: ['one'] }],
  ]) {
    it(`is asked for after ${after}`, async () => {
      await rig.files.keep(await rig.done(script, { folder: project({ files }) }), request);
      expect(rig.keeps.at(-1).rebuild).to.equal(true);
    });
  }

  it("leaves the time of a restored file's other name", async () => {
    const folder = project(KINDS['a repository']);
    sh(folder, `touch -d @1000000000 one; ln one ../outside`);
    const task = await rig.done('rm one; printf A > one', { folder });
    await rig.files.keep(task);
    built(folder);
    await rig.files.revert(task);
    expect(sh(folder, 'stat -c %Y ../outside')).to.equal('1000000000');
  });

  it("is asked for, and finds its owner's build, beside a very large ignored folder", async () => {
    const folder = project(KINDS['a folder that ignores its output']);
    put(folder, { '.gitignore': 'many\nout\n' });
    sh(folder, 'mkdir many; cd many; seq 10001 | xargs touch');
    sh(folder, TICK);
    await rig.files.keep(await rig.done(`printf A > one; ${TICK}; make -s`, { folder }));
    expect([built(folder), rig.keeps.at(-1).rebuild]).to.eql(['Ab', true]);
    sh(folder, TICK);
    const task = await rig.done('printf B > two', { folder });
    sh(folder, `${TICK}; make -sB`);
    await rig.files.keep(task);
    expect(built(folder)).to.equal('AB');
  });
});
