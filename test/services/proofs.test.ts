import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import type { SignedCheckpoint } from '../../shared/proofs.ts';
import { folders, logText, ok, sharedBox } from '../support.ts';

/** Around the widths at which the tree changes shape, or stores another level. */
const SIZES = [1, 2, 3, 7, 8, 15, 16, 17, 255, 256, 257, 1000, 4095, 4096, 4097, 5003];

describe("Go's sumdb/note and sumdb/tlog", () => {
  const makeFolder = folders();
  const box = sharedBox();
  const signed: SignedCheckpoint[] = [];
  let program: string;
  let taskId: string;
  const get = async (path: string) => ok(await box.api('GET', path));
  const go = (given: object) =>
    spawnSync(program, { input: JSON.stringify({ key: signed[0].key, ...given }), encoding: 'utf8' });

  before(async () => {
    program = join(makeFolder(), 'verifier');
    const env = {
      ...process.env,
      GO111MODULE: 'off',
      GOPATH: '/usr/share/gocode',
      GOCACHE: makeFolder(),
      CGO_ENABLED: '0',
    };
    const built = spawnSync('go', ['build', '-o', program, 'test/services/go-verifier/main.go'], {
      env,
      encoding: 'utf8',
    });
    expect(
      built.status,
      `Install Debian's golang-go and golang-golang-x-mod-dev: ${built.error ?? built.stderr}`,
    ).to.equal(0);

    const lines = async () => (await get('/api/status')).log.seq;
    for (const size of SIZES.slice(0, 3)) {
      while ((await lines()) < size) ok(await box.api('POST', '/api/notes', { track: 'test', data: 'é🚲' }));
      signed.push(await get('/api/checkpoint'));
    }
    const task = await box.spawn();
    taskId = task.id;
    for (const size of SIZES.slice(3)) {
      for (let left = size - (await lines()); left > 0; left -= 1000)
        ok(await task.post('/steps', Array(Math.min(left, 1000)).fill({ text: 'é🚲' })));
      signed.push(await get('/api/checkpoint'));
    }
    expect(signed.map(({ size }) => size)).to.eql(SIZES);
  });

  it('accept the checkpoints, and the proofs of inclusion and consistency between all of them', async () => {
    const lines = logText(box).split('\n');
    const [inclusions, consistencies]: object[][] = [[], []];
    for (const [at, { checkpoint, size }] of signed.entries()) {
      for (const old of signed.slice(0, at + 1)) {
        const inclusion = await get(`/api/proofs/inclusion?seq=${old.size}&size=${size}`);
        inclusions.push({ ...inclusion, checkpoint, line: lines[old.size - 1] });
        const { hashes } = await get(`/api/proofs/consistency?from=${old.size}&to=${size}`);
        consistencies.push({ old: old.checkpoint, new: checkpoint, hashes });
      }
    }
    expect(go({ inclusions, consistencies })).to.include({ stderr: '', stdout: '0 136 136\n' });
    expect(go({ inclusions: [{ ...inclusions[40], line: 'another' }] }).stderr).to.include(
      'invalid transparency proof',
    );
    expect(go({ consistencies: [{ ...consistencies[40], old: signed[1].checkpoint }] }).status).to.equal(1);
  });

  it("accept an export's statement and each of its proofs", async () => {
    const { checkpoint, lines, proofs, statement } = await get(`/api/tasks/${taskId}/export`);
    const inclusions = proofs.map((proof: object, at: number) => ({ ...proof, checkpoint, line: lines[at] }));
    expect(go({ notes: [statement], inclusions })).to.include({ stderr: '', stdout: '1 5000 0\n' });
  });
});
