import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Proofs } from '../../../core/proofs/index.ts';
import { folders } from '../../support.ts';
import { failureOf, openLog, readAll, step } from '../log/rig.ts';
import { rootOf } from './rfc6962.ts';

describe('a checkpoint that cannot be made', () => {
  const makeFolder = folders();

  /** Has signed one line, and has a second. */
  async function signedOnce() {
    const home = makeFolder();
    const log = await openLog(home);
    const parts = { settings: { home: { root: home } }, log, journal: { stored: log.reader }, warn() {} };
    const start = () => new Proofs(parts as never);
    const proofs = start();
    await log.append('', [step('first')]);
    const { origin } = await proofs.checkpoint();
    await log.append('', [step('second')]);
    return { home, log, proofs, start, next: { origin, size: 2, root: rootOf(await readAll(log)) } };
  }

  it('is refused while its record does not fit the disk, and then has the same origin', async () => {
    const { home, proofs, start, next } = await signedOnce();
    const draft = join(home, 'proofs/signed.json.new');
    symlinkSync('/dev/full', draft);
    expect(await proofs.checkpoint().catch((error) => error.code)).to.equal('disk_full');
    rmSync(draft);
    expect(await start().checkpoint(), 'after a restart').to.include(next);
    expect(await proofs.checkpoint()).to.include(next);
  });

  it('is refused while the tree does not fit the disk', async () => {
    const { home, start, next } = await signedOnce();
    const tree = join(home, 'proofs/tree');
    renameSync(tree, `${tree}.kept`);
    symlinkSync('/dev/full', tree);
    expect(await failureOf(start().checkpoint())).to.match(/disk is full/);
    renameSync(`${tree}.kept`, tree);
    expect(await start().checkpoint()).to.include(next);
  });

  it('is refused, as every proof is, while the log has damage that nobody has accepted', async () => {
    const { log, proofs } = await signedOnce();
    log.distrust({ line: 1, message: 'line 1 was changed' });
    for (const ask of [() => proofs.checkpoint(), () => proofs.inclusion(0, 1), () => proofs.consistency(1, 2)])
      expect(await failureOf(ask())).to.equal('The box signs nothing while its log is damaged: line 1 was changed.');
  });
});
