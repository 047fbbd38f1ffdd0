import { expect } from 'chai';
import { pathIn } from '../../../core/files/tree.ts';

describe('a path below a folder', () => {
  it('cannot lead out of it', () => {
    for (const path of ['..', '../a', 'refs/heads/../../../a', 'a/..']) {
      expect(() => pathIn('/top', path)).to.throw(/leads out/);
    }
    expect(pathIn('/top', '..a/b../...').toString()).to.equal('/top/..a/b../...');
  });
});
