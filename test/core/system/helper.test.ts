import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { buildSync } from 'esbuild';
import { Helper } from '../../../core/system/helper.ts';
import { JobDied, pause } from '../../../core/system/job.ts';
import { Refusal } from '../../../shared/errors.ts';
import { pieces } from './helper-pieces.ts';

describe("a job's helper", () => {
  let [folder, helper] = [];
  const program = () => join(folder, 'pieces.cjs');
  beforeEach(() => {
    folder = fs.mkdtempSync(join(tmpdir(), 'boxlog-test-'));
    const entryPoints = [join(import.meta.dirname, 'helper-pieces.ts')];
    buildSync({ entryPoints, outfile: program(), bundle: true, platform: 'node' });
    helper = new Helper(program(), pieces);
  });
  afterEach(() => {
    helper.endJob();
    if (isHelped()) helper.do('die', []);
    fs.rmSync(folder, { recursive: true });
  });

  function isHelped() {
    const answers = [];
    helper.do('isHelped', [], (answer) => answers.push(answer));
    helper.finish();
    return answers[0];
  }

  function start() {
    helper.start();
    for (let tries = 0; tries < 3000 && !isHelped(); tries++) pause(10);
    expect(isHelped()).to.equal(true);
  }

  it('has done every earlier piece when it calls what waits for them, and when it finishes', () => {
    start();
    const seen = [];
    for (let piece = 1; piece <= 8; piece++) {
      helper.do('writeLate', [join(folder, `made-${piece}`)]);
      helper.afterAll(() => seen.push(fs.existsSync(join(folder, `made-${piece}`))));
    }
    helper.finish();
    expect(seen).to.eql(Array(8).fill(true));
  });

  it('throws what a piece threw on the thread, with its code', () => {
    start();
    helper.do('refuse', []);
    expect(() => helper.finish())
      .to.throw(Refusal, 'The disk is full.')
      .with.property('code', 'disk_full');
  });

  it('fails the job if its thread dies, and has a new one for the next job', () => {
    start();
    helper.do('die', []);
    expect(() => helper.finish()).to.throw(JobDied);
    helper.endJob();
    start();
  });

  it('writes nothing once a job has ended, and tells the next job nothing of that one', () => {
    start();
    helper.do('writeLate', [join(folder, 'late')]);
    helper.do('refuse', []);
    helper.endJob();
    expect(fs.existsSync(join(folder, 'late'))).to.equal(true);
    expect(isHelped()).to.equal(true);
  });

  it('leaves all the work to the job if its thread cannot start', () => {
    fs.rmSync(program());
    helper.start();
    pause(100);
    expect(isHelped()).to.equal(false);
  });
});
