import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { BOXLOG, boxlog, useBox } from './rig.ts';

describe('the fake worker', () => {
  const box = useBox();
  const numbered = async (task) => (await task.events('task.step')).filter(({ data }) => data?.n);
  async function run(script, spec = {}) {
    const task = await box.fake(script, spec);
    return { ...(await task.ended()), steps: await numbered(task) };
  }

  it('takes a BOM, CRLF and blank lines like a clean script', async () => {
    const { state, steps } = await run('\uFEFFsay one  two\r\n\r\n  \r\nsleep 0\r\nsay three\r\n');
    expect(state).to.equal('done');
    expect(steps.map(({ text, data }) => [data.n, text])).to.deep.equal([
      [1, 'one  two'],
      [2, 'sleep 0'],
      [3, 'three'],
    ]);
  });

  for (const [script, error] of [
    ['fail The disk is on fire\nsay never', /^The disk is on fire$/],
    ['say one\n\nconstructor', /^Line 3 of the script: Unknown command/],
    ['sleep soon', /^Line 1 .* number of seconds/],
    ['cost -1 model', /^Line 1 .* number of cents/],
    ['call example.spend {', /^Line 1 .* not valid JSON/],
    ['write', /^Line 1 .* file name/],
  ]) {
    it(`fails on ${JSON.stringify(script)}`, async () => {
      const ended = await run(script);
      expect(ended.state).to.equal('failed');
      expect(ended.error).to.match(error);
    });
  }

  it('posts a big step to the byte, and goes on after a refusal', async () => {
    const { state, steps } = await run(['big 65536', 'big 65537', 'say after']);
    expect(state).to.equal('done');
    expect(steps.map(({ data }) => data)).to.deep.equal([{ n: 1 }, { n: 2, refused: 'too_large' }, { n: 3 }]);
  });

  for (const totalBytes of [5000, 60_300, 120_500, 1_000_000]) {
    it(`floods a quota of ${totalBytes} bytes and has room to go on`, async () => {
      const { state, steps } = await run(['flood', 'say after'], { quota: { totalBytes } });
      expect(state).to.equal('done');
      expect(steps.map(({ data }) => data)).to.deep.equal([{ n: 1, refused: 'over_quota' }, { n: 2 }]);
    });
  }

  it('resumes a question where a crash left it', async () => {
    const task = await box.fake(['cost 1 model', 'ask Go on?', 'say after']);
    await box.waitForApproval();
    await box.crash();
    await box.start();
    await box.approve();
    expect(await task.ended()).to.include({ state: 'done', costCents: 1 });
    expect((await numbered(task)).map(({ data }) => data)).to.deep.equal([
      { n: 1 },
      { n: 2, approved: true },
      { n: 3 },
    ]);
  });

  it('fails again when it is resumed after the step of a fail', async () => {
    const task = await box.spawn({ prompt: 'fail No' });
    await boxlog(task, ['fake']);
    expect(await boxlog(task, ['fake'])).to.include({ code: 1, stderr: 'No\n' });
    expect(await numbered(task)).to.have.length(1);
  });

  describe('when a line has acted but its step was not logged', () => {
    let folder = '';
    beforeEach(() => {
      folder = mkdtempSync(join(tmpdir(), 'box-'));
    });
    afterEach(() => rmSync(folder, { recursive: true }));

    /** Runs the script twice: with a quota that its first step does not fit in, then with room. */
    async function runTwice(prompt, totalBytes) {
      const task = await box.spawn({ prompt, tools: ['example.spend'], quota: { totalBytes } });
      const env = { HOME: folder, BOX_SOCKET: task.socket };
      const fake = () => spawnSync(process.execPath, [BOXLOG, 'fake'], { cwd: folder, env }).status;
      expect(fake()).to.equal(1);
      expect(await numbered(task)).to.deep.equal([]);
      const costBefore = (await task.now()).costCents;
      await box.api('POST', `/api/tasks/${task.id}/quota`, { totalBytes: 100_000 });
      expect(fake()).to.equal(0);
      return [costBefore, (await task.now()).costCents];
    }

    it('appends once', async () => {
      writeFileSync(join(folder, 'file'), 'same\n');
      await runTwice('append file same\nappend file same\nwrite a/b gone\nwrite a/c kept\nrm a/b', 1);
      expect(readFileSync(join(folder, 'file'), 'utf8')).to.equal('same\nsame\nsame\n');
      expect(readdirSync(join(folder, 'a'))).to.deep.equal(['c']);
    });

    it('records a cost once', async () => {
      expect(await runTwice('cost 3 model', 300)).to.deep.equal([3, 3]);
    });

    it('spends once', async () => {
      expect(await runTwice('call example.spend {"cents": 3, "on": "tea"}', 600)).to.deep.equal([3, 3]);
    });
  });
});
