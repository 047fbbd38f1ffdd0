import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { edited, editVaultFile } from '../../../core/vault/file.ts';
import { parseVault } from '../../../core/vault/parse.ts';
import { folders } from '../../support.ts';

const valuesOf = (text) => Object.fromEntries(parseVault(text).map(({ name, value }) => [name, value]));
const edit = (text, name, value) => edited({ text, entries: parseVault(text) }, name, value);
const seeded = { seed: 6, numRuns: 1000 };
const tricky = fc.string({ unit: fc.constantFrom(...'ab=#\'"`\\$ \t\r\nné“”\u2028\u00a0\ufeff') });

describe('the vault file', () => {
  const SAVED = {
    'with a BOM and CRLF': ['\ufeffA_KEY=value\r\n\r\n', 'value'],
    'with CR alone': ['# old\rA_KEY=value\r', 'value'],
    'with export, spaces and no last newline': ['  export\tA_KEY = value  ', 'value'],
    'with comments': ['# top\nA_KEY=value # why\n  # end', 'value'],
    'with a hash and an equals sign in the value': ['A_KEY=a#b==', 'a#b=='],
    'in single quotes': ['A_KEY=\'a \\n "b" #c\' # why', 'a \\n "b" #c'],
    'in double quotes': ['A_KEY="a\\n\\"b\\" \\\\"', 'a\n"b" \\'],
    'in curly quotes': ['A_KEY=“value”', 'value'],
    'over several lines': ['A_KEY="one\r\n# two\r\nB=three"\r\n', 'one\n# two\nB=three'],
    'twice, the last counting': ['A_KEY=old\nA_KEY=new', 'new'],
    'as empty': ['A_KEY= # to do', ''],
  };
  for (const [how, [text, value]] of Object.entries(SAVED)) {
    it(`is read when saved ${how}`, () => expect(valuesOf(text)).to.eql({ A_KEY: value }));
  }

  it('gives both readings of a line that has two', () => {
    expect(parseVault('A_KEY=before#after')[0].readings).to.include.members(['before#after', 'before']);
    expect(parseVault('A_KEY=before #after')[0].readings).to.include.members(['before #after', 'before']);
    expect(parseVault('A_KEY="a\\nb"')[0].readings).to.include.members(['a\nb', 'a\\nb']);
  });

  it('names a line that cannot be read, and never shows it', () => {
    for (const bad of [
      'private',
      'A: private',
      '1A=private',
      'A="private',
      'A="a"private',
      'A=private\0',
      'A=\ufffdprivate',
    ]) {
      expect(() => parseVault(`# one\r\nB="two\nthree"\n${bad}\n`), bad).to.throw(/^line 4 (?!.*private)/);
    }
  });

  it('gives entries or a line number for any bytes', () => {
    const bytes = fc.uint8Array().map((array) => Buffer.from(array).toString());
    const property = fc.property(
      fc.oneof(
        bytes,
        tricky,
        tricky.map((text) => `a=${text}`),
      ),
      (text) => {
        try {
          parseVault(text);
        } catch (error) {
          expect(error.message).to.match(/^line \d+ [\w ;=-]+$/);
        }
      },
    );
    fc.assert(property, seeded);
  });

  it('gives back any value that was set, and leaves the other values alone', () => {
    const file = fc.constantFrom('', ...Object.values(SAVED).map(([text]) => text));
    const property = fc.property(file, fc.constantFrom('A_KEY', 'NEW'), tricky, (text, name, value) => {
      const changed = edit(text, name, value);
      expect(valuesOf(changed)).to.eql({ ...valuesOf(text), [name]: value });
      expect(valuesOf(edit(changed, name, undefined))).not.to.have.property(name);
    });
    fc.assert(property, seeded);
  });

  it('keeps comments, order and line ends through edits', () => {
    const text = '\ufeff# keys\r\nexport A_KEY="old" # rotate in May\r\n\r\n# gone\r\nB=1\r\n';
    expect(edit(edit(edit(text, 'A_KEY', 'new'), 'B', undefined), 'C', 'x y')).to.equal(
      "\ufeff# keys\r\nexport A_KEY=new # rotate in May\r\n\r\n# gone\r\nC='x y'\r\n",
    );
  });

  describe('on disk', () => {
    const folder = folders();

    it('is replaced whole, closed to others, behind any link to it', () => {
      const [real, link] = [join(folder(), 'real.env'), join(folder(), 'vault.env')];
      writeFileSync(real, 'A=1\n', { mode: 0o600 });
      symlinkSync(real, link);
      const before = statSync(real).ino;
      editVaultFile(link, 'B', '2');
      expect(readFileSync(real, 'utf8')).to.equal('A=1\nB=2\n');
      expect(lstatSync(link).isSymbolicLink()).to.equal(true);
      expect(statSync(real).ino).not.to.equal(before);
      expect(statSync(real).mode & 0o777).to.equal(0o600);
    });

    it('is left alone if it cannot be read', () => {
      const path = join(folder(), 'vault.env');
      writeFileSync(path, 'A=1\noops\n', { mode: 0o600 });
      expect(() => editVaultFile(path, 'B', '2')).to.throw(/line 2/);
      expect(readFileSync(path, 'utf8')).to.equal('A=1\noops\n');
    });
  });
});
