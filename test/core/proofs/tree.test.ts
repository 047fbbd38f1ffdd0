import { hash } from 'node:crypto';
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import type { Gap, StoredLog } from '../../../core/log/stored-log.ts';
import { consistencyRanges, inclusionRanges, isIncluded, leafOfLine, subtreesOf } from '../../../core/proofs/merkle.ts';
import { Tree } from '../../../core/proofs/tree.ts';
import { folders } from '../../support.ts';
import { failureOf } from '../log/rig.ts';
import { pathOf, proofOf, rootOf } from './rfc6962.ts';

const linesOf = (count: number, word = 'line') => Array.from({ length: count }, (_, n) => `${word} ${n + 1} é`);

/** A log that hands out seven lines at a time, and counts them. */
function logOf(texts: string[], ...missing: [first: number, last: number][]) {
  const gaps = missing.map(([first, last]) => ({
    first,
    last,
    file: `${first}-${last}.jsonl.gz`,
    subtrees: subtreesOf([first - 1, last]).map(({ start, width }) => rootOf(texts.slice(start, start + width))),
  })) as Gap[];
  const log = {
    read: 0,
    lines: texts.length,
    gaps: () => gaps,
    gapAt: (number: number) => gaps.find(({ first, last }) => first <= number && number <= last),
    line: (number: number) => Buffer.from(texts[number - 1] as string),
    run(after: number) {
      const end = Math.min(after + 7, log.lines, ...gaps.map(({ first }) => first - 1).filter((at) => at >= after));
      log.read += end - after;
      return Buffer.from(`${texts.slice(after, end).join('\n')}\n`);
    },
  };
  return log as typeof log & StoredLog;
}

describe('the Merkle tree', () => {
  const makeFolder = folders();
  const texts = linesOf(600);
  let path: string;
  beforeEach(() => {
    path = join(makeFolder(), 'tree');
  });

  async function saved(log = logOf(texts)) {
    const tree = new Tree(path, log, '');
    await tree.rootAt(log.lines);
    await tree.save();
  }

  it("gives RFC 6962's root and proofs at every small size", async () => {
    const tree = new Tree(path, logOf(texts), '');
    for (let size = 0; size <= 34; size++) {
      const lines = texts.slice(0, size);
      const root = await tree.rootAt(size);
      expect(root).to.equal(rootOf(lines));
      for (const [index, line] of lines.entries()) {
        const hashes = await tree.rootsOf(inclusionRanges(index, size));
        expect(hashes).to.eql(pathOf(index, lines));
        expect(isIncluded(leafOfLine(Buffer.from(line)), index, hashes, { size, root })).to.equal(true);
        expect(isIncluded(leafOfLine(Buffer.from(line)), index + 1, hashes, { size, root })).to.equal(false);
        expect(await tree.rootsOf(consistencyRanges(index + 1, size))).to.eql(proofOf(index + 1, lines));
      }
    }
  });

  it('goes on where it was saved, in about 34 bytes a line', async () => {
    await saved(logOf(texts.slice(0, 512)));
    expect(statSync(path).size).to.equal(8192 + 32 * (512 + 32 + 2));
    const log = logOf(texts);
    expect(await new Tree(path, log, '').rootsOf(inclusionRanges(255, 600))).to.eql(pathOf(255, texts));
    expect(log.read).to.equal(88);
  });

  it('reads only the lines whose hashes it was not given', async () => {
    for (const [given, commit, read] of [
      [593, 1, 7],
      [300, 100, 301],
    ] as const) {
      rmSync(path, { force: true });
      const log = logOf(texts);
      const tree = new Tree(path, log, '');
      const hashes = texts.map((line) => hash('sha256', line));
      for (let after = texts.length - given; after < texts.length; after += commit)
        tree.recent.add(after, hashes.slice(after, after + commit));
      expect(await tree.rootsOf(inclusionRanges(310, 600))).to.eql(pathOf(310, texts));
      expect(log.read).to.equal(read);
    }
  });

  it('holds a bounded number of hashes, and counts the lines of the others as yet to be read', () => {
    const tree = new Tree(path, Object.assign(logOf([]), { lines: 34 * 8192 }), '');
    const commit = Array(8192).fill('ab'.repeat(32));
    for (let n = 0; n < 34; n++) tree.recent.add(n * 8192, commit);
    expect(tree.linesToRead).to.equal(2 * 8192);
    expect(tree.recent.following(2 * 8192 - 1)).to.equal(undefined);
    expect(tree.recent.following(3 * 8192 - 1)?.toString('hex')).to.equal(commit[0]);
  });

  it('starts again for a shorter log, another log, or other damage', async () => {
    const edited = texts.with(3, 'edited');
    for (const [lines, damage] of [
      [texts.slice(0, 90), ''],
      [linesOf(610, 'other'), ''],
      [edited, 'accepted'],
    ] as const) {
      await saved();
      expect(await new Tree(path, logOf(lines), damage).rootAt(lines.length)).to.equal(rootOf(lines));
      rmSync(path);
    }
  });

  it('gives no wrong hash, whatever happened to its file', async () => {
    await saved();
    const good = readFileSync(path);
    const wanted = [0, 17, 300, 599].map((index) => [index, pathOf(index, texts)] as const);
    for (const at of [0, 100, 8192 + 32, 8192 + 32 * 16, 8192 + 32 * 17, 8192 + 32 * 272, good.length - 1]) {
      for (const harm of ['flip', 'cut']) {
        writeFileSync(path, Buffer.from(good).fill((good[at] as number) ^ 1, at, at + 1));
        if (harm === 'cut') truncateSync(path, at);
        const tree = new Tree(path, logOf(texts), '');
        for (const [index, hashes] of wanted) expect(await tree.rootsOf(inclusionRanges(index, 600))).to.eql(hashes);
      }
    }
  });

  it('proves the lines around archives that are gone, from their subtrees alone', async () => {
    for (const before of [0, 5, 40]) {
      rmSync(path, { force: true });
      await saved(logOf(texts.slice(0, before)));
      const tree = new Tree(path, logOf(texts, [20, 277], [278, 300], [401, 590]), '');
      for (const index of [0, 18, 300, 399, 590, 599])
        expect(await tree.rootsOf(inclusionRanges(index, 600))).to.eql(pathOf(index, texts));
      expect(await tree.rootsOf(consistencyRanges(277, 600))).to.eql(proofOf(277, texts));
      expect(await failureOf(tree.rootAt(100))).to.include('Put 20-277.jsonl.gz back');
      await tree.save();
    }
    expect(await new Tree(path, logOf(texts), '').rootAt(100)).to.equal(rootOf(texts.slice(0, 100)));
  });

  it('keeps the hashes that it had of lines that are gone, even when it starts again', async () => {
    await saved();
    const tree = new Tree(path, logOf(texts, [1, 600]), '');
    expect(await tree.rootsOf(consistencyRanges(101, 600))).to.eql(proofOf(101, texts));
  });
});
