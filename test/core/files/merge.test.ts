import { expect } from 'chai';
import { mergeTexts } from '../../../core/files/keep/merge.ts';

const lines = (letters) => letters?.replace(/\w/g, '$&\n');

describe('a merge of two edits', () => {
  const cases = [
    ['far apart', 'abcde', 'Xbcde', 'abcdY', 'XbcdY'],
    ['an insertion and a deletion', 'abcde', 'aXbcde', 'abce', 'aXbce'],
    ['the same edit on both sides, and another', 'abcde', 'Xbcde', 'XbcdY', 'XbcdY'],
    ['the same line', 'abc', 'aXc', 'aYc', undefined],
    ['neighbouring lines', 'abcd', 'aXcd', 'abYd', undefined],
    ['two additions at the end', 'ab', 'abX', 'abY', undefined],
    ['an edit inside a deletion', 'abcde', 'ae', 'abXde', undefined],
  ];
  for (const [what, before, ours, theirs, merged] of cases) {
    it(`${merged ? 'joins' : 'refuses'} ${what}`, () => {
      expect(mergeTexts(lines(before), lines(ours), lines(theirs))).to.equal(lines(merged));
      expect(mergeTexts(lines(before), lines(theirs), lines(ours))).to.equal(lines(merged));
    });
  }

  it('keeps CRLF and a missing last newline, and refuses binary files', () => {
    expect(mergeTexts('a\r\nb\r\nc', 'X\r\nb\r\nc', 'a\r\nb\r\nY')).to.equal('X\r\nb\r\nY');
    expect(mergeTexts('a\n\0\nc\n', 'X\n\0\nc\n', 'a\n\0\nY\n')).to.equal(undefined);
  });
});
