import { expect } from 'chai';
import { Makefiles } from '../../../core/files/keep/makefiles.ts';
import { Targets } from '../../../core/files/keep/targets.ts';
import { folders } from '../../support.ts';
import { put } from '../sandbox/rig.ts';
import { sh } from './git.ts';

describe("a folder's makefiles", () => {
  const folder = folders();
  const OLD = 1_000_000_000;

  /** All files are old but `changed`. Gives whether keep, and then make, takes `out` for outdated. */
  function judged(Makefile, { out = 'out', changed = 'in', at = '.' } = {}) {
    const names = ['in', 'other', out, changed];
    const root = put(folder(), {
      ...Object.fromEntries(names.map((name) => [name, ''])),
      [`${at}/Makefile`]: Makefile,
    });
    sh(root, `find . -exec touch -d @${OLD} {} +; touch '${changed}'`);
    const targets = new Targets(root, new Makefiles(root, [at === '.' ? 'Makefile' : `${at}/Makefile`]));
    const work = { began: Date.now() - 60_000, edits: [changed], isPlaced: () => false };
    return [
      targets.inputChangedAt({ path: out, time: OLD * 1000 }, work) > 0,
      sh(root, `make -sq -C ${at} "$(realpath --relative-to ${at} '${out}')" || echo $?`) === '1',
    ];
  }

  for (const [what, Makefile, files] of [
    ['a plain rule', 'out: other in\n\ttouch $@\n'],
    ['CRLF', 'out: other \\\r\n in \r\n\ttouch $@\r\n'],
    ['a BOM', '\uFEFFout: in\n\ttouch $@\n'],
    ['comments and blank lines', '# a: b\nout: in # c\n\n# d\n\ttouch $@\n'],
    ['a recipe on the same line', 'out: in; X=1 touch $@\n'],
    ['inputs in a second rule', 'out: other\n\ttouch $@\nout: in\n'],
    ['several targets', 'more out &: in\n\ttouch $@\n'],
    ['a double colon', 'out:: in\n\ttouch $@\n'],
    ['variables', 'O := o\nALL = $(O)ut\nIN ?= other\nIN += in\n$(ALL): $(IN)\n\ttouch $@\n'],
    ['a condition around the recipe', 'out: in\nifdef X\n\ttrue\nelse\n\ttouch $@\nendif\n'],
    ['a wildcard of plain names', 'out: $(wildcard in gone)\n\ttouch $@\n'],
    ['a wildcard with a star', 'out: $(wildcard d/*.t)\n\ttouch $@\n', { changed: 'd/a.t' }],
    ['an input beside a call', 'out: $(patsubst %.a,%.b,$(X:a=b)) in\n\ttouch $@\n'],
    ['a name with a blank', 'out: my\\ in\n\ttouch $@\n', { changed: 'my in' }],
    ['a pattern', '%.html: %.md other\n\ttouch $@\n', { out: 'd/a.html', changed: 'd/a.md' }],
    ['a pattern between folders', 'o/%.h: i/%.t\n\ttouch $@\n', { out: 'o/a.h', changed: 'i/a.t' }],
    ['a pattern for listed targets', 'a.h: %.h: %.t\n\ttouch $@\n', { out: 'a.h', changed: 'a.t' }],
    ['a rule in a subfolder', 'out: ../in\n\ttouch $@\n', { out: 'sub/out', at: 'sub' }],
  ]) {
    it(`show a changed input through ${what}, as make does`, () => {
      expect(judged(Makefile, files)).to.eql([true, true]);
    });
  }

  for (const [what, Makefile, files] of [
    ['another input', 'out: other\n\tcat in > $@\n'],
    ['an input that only sets the order', 'out: other | in\n\ttouch $@\n'],
    ['a star for other names', 'out: *n $(wildcard d/*.t)\n\ttouch $@\n', { changed: 'd/e/a.t' }],
    ['a rule without a recipe', 'out: in\nelse_: in\n\ttouch $@\n'],
    ["a target's own variable", 'out: X = in\nout: other\n\ttouch $@\n'],
    ['a line of a recipe', 'out: other\n\techo out: in\n\ttouch $@\n'],
    ['a pattern whose source is not there', '%.c: %.y in\n\ttouch $@\n', { out: 'a.c' }],
    ['a branch that is not taken', 'ifdef X\nI = in\nelse\nI = other\nendif\nout: $(I)\n\ttouch $@\n'],
    ['a pattern for other targets', 'b.h: %.h: %.t\n\ttouch $@\n', { out: 'a.h', changed: 'a.t' }],
  ]) {
    it(`show none through ${what}, as make does`, () => {
      expect(judged(Makefile, files)).to.eql([false, false]);
    });
  }

  it('are read through a link, and count from the folder in which make runs', () => {
    const root = put(folder(), { 'real/rules': 'include mk/gen.mk\none: in\n\t:\n', 'mk/gen.mk': 'two: in\n\t:\n' });
    sh(root, 'ln -s real/rules Makefile');
    const targets = new Targets(root, new Makefiles(root, ['Makefile', 'mk/gen.mk']));
    expect(['one', 'two', 'mk/two'].map((path) => targets.has(path))).to.eql([true, true, false]);
  });

  it('name git only by that word, and outside comments', () => {
    const namesGit = (Makefile) => new Makefiles(put(folder(), { Makefile }), ['Makefile']).namesGit;
    const texts = ['V = $(shell git describe)', 'a:\nv: .git/HEAD', 'digit: a', '# from git\n'];
    expect(texts.map(namesGit)).to.eql([true, true, false, false]);
  });

  it('give no more paths than fit in memory, however deep they lie', () => {
    const at = Array(10).fill('d'.repeat(250)).join('/');
    const Makefile = `A=${'a '.repeat(1000)}\nx: ${'$(A) '.repeat(200)}\n\tz\nout: in\n\tz\n`;
    const makefiles = new Makefiles(put(folder(), { [`${at}/Makefile`]: Makefile }), [`${at}/Makefile`]);
    expect(['x', 'out'].map((name) => makefiles.rulesFor(`${at}/${name}`).length)).to.eql([0, 1]);
  });

  for (const [what, Makefile] of [
    ['stars without end', `x: ${'*'.repeat(400_000)} *${'a'.repeat(400_000)}\n`],
    ['variables that double', `A = ${'$(A) '.repeat(1000)}\n${'x: $(A)\n'.repeat(1000)}`],
    ['calls that never close', `x: ${'$(wildcard '.repeat(90_000)}\n`],
    ['a line of blanks', `${' '.repeat(900_000)}x\n`],
    ['a line of prefixes', `${'export '.repeat(100_000)}!\n`],
    ['a variable that only grows', 'A += a\n'.repeat(140_000)],
  ]) {
    it(`are read to their end past ${what}`, () => {
      const root = put(folder(), { Makefile: `${Makefile}out: in\n\ttouch $@\n` });
      expect(new Targets(root, new Makefiles(root, ['Makefile'])).has('out')).to.equal(true);
    });
  }
});
