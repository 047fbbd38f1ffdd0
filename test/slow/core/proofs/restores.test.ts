import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import type { TestBox } from '../../../../core/clients/testing/index.ts';
import { rootOf } from '../../../core/proofs/rfc6962.ts';
import { checkpoint, linesOf, note, remove } from '../../../core/proofs/rig.ts';
import { boxes, folders, logPath, logText, readLog } from '../../../support.ts';

describe('checkpoints of a log that went back', () => {
  const { start } = boxes();
  const makeFolder = folders();

  const copy = (from: string, to: string, flags = '-a') => execFileSync('cp', [flags, from, to]);
  const restoreLog = (box: TestBox, backup: string) => copy(join(backup, 'log.jsonl'), box.home);
  const RESTORES: Record<string, (box: TestBox, backup: string) => unknown> = {
    'the log alone': restoreLog,
    'the log, with the files for proofs lost': (box, backup) => [restoreLog(box, backup), remove(box, 'proofs')],
    'the whole home, over the old one': (box, backup) => copy(`${backup}/.`, box.home),
    'the whole home, in an empty folder': (box, backup) => [
      remove(box, ...fs.readdirSync(box.home)),
      copy(`${backup}/.`, box.home),
    ],
    'hard links to the files for proofs': (box, backup) => [
      restoreLog(box, backup),
      remove(box, 'proofs'),
      copy(join(backup, 'links'), join(box.home, 'proofs'), '-al'),
    ],
  };
  for (const [what, restore] of Object.entries(RESTORES)) {
    it(`get a new origin after a restore of ${what}`, async () => {
      const box = await start();
      const backup = join(makeFolder(), 'home');
      await note(box);
      await checkpoint(box);
      copy(box.home, backup);
      copy(join(box.home, 'proofs'), join(backup, 'links'), '-al');
      await note(box, 'lost');
      const lost = await checkpoint(box);
      await box.crash();
      fs.rmSync(join(backup, 'api.sock'));
      restore(box, backup);
      await box.start();
      await note(box, 'instead');
      const now = await checkpoint(box);
      expect(now.origin).not.to.equal(lost.origin);
      expect(now.root).to.equal(rootOf(linesOf(box).slice(0, now.size)));
      const notes = readLog(box).filter(({ track }) => track === 'security');
      expect(notes.map(({ data }) => data.newOrigin.origin)).to.eql([now.origin]);
    });
  }

  it('get a new origin once damage is accepted, and cover the lines as they then stand', async () => {
    const box = await start();
    for (const data of ['first', 'second', 'third']) await note(box, data);
    const { origin } = await checkpoint(box);
    await box.stop();
    fs.writeFileSync(logPath(box), logText(box).replace('"second"', 'unreadable'));
    await box.start('--accept-damage');
    const now = await checkpoint(box);
    expect(now.origin).not.to.equal(origin);
    expect(now.root).to.equal(rootOf(linesOf(box).slice(0, now.size)));
  });
});
