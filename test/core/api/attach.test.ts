import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../core/clients/admin.ts';
import { Home } from '../../../core/system/paths.ts';
import { ATTACH } from '../../../shared/link/attach.ts';
import { encodeFrames } from '../../../shared/link/frames.ts';
import { boxes, ok } from '../../support.ts';
import { failureOf } from '../log/rig.ts';

describe('api.sock', () => {
  const { start, make } = boxes();

  it('closes an attached connection that sends a frame it should not, and serves on', async () => {
    const box = await start();
    for (const heads of [
      [{ op: 'stdin-end' }, { op: 'stdin' }],
      [{ op: 'stdin-end' }, { op: 'what' }],
      [null],
      [{ op: 'start', spec: 7 }],
    ]) {
      const socket = await new Admin(new Home(box.home)).upgrade(ATTACH.path, ATTACH.protocol);
      socket
        .on('error', () => {})
        .write(encodeFrames(heads.map((head) => ({ head: JSON.stringify(head), body: 'x' }))));
      await new Promise((closed) => socket.resume().on('close', closed));
      ok(await box.api('GET', '/api/health'));
    }
  });

  it('does not take the place of a file', async () => {
    const box = make();
    writeFileSync(join(box.home, 'api.sock'), 'notes');
    expect(await failureOf(box.start())).to.match(/api\.sock is not a socket/);
    expect(existsSync(join(box.home, 'api.sock'))).to.equal(true);
  });
});
