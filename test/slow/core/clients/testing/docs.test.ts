import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect } from 'chai';

const page = readFileSync('docs/testing.md', 'utf8');
const examples = [...page.matchAll(/^#+ (.*)\n[^#]*?^```js\n([\s\S]*?)^```/gm)];

describe('the examples in docs/testing.md', () => {
  it('are all found', () => {
    expect(examples).to.have.length(page.split('```js').length - 1).and.not.be.empty;
  });

  // Each asserts for itself, imports the built package by its name, and must end by itself.
  for (const [, heading, code] of examples) {
    it(heading, async () => {
      const { stderr } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', code]);
      expect(stderr).to.equal('');
    });
  }
});
