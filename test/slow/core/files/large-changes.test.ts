import { once } from 'node:events';
import * as fs from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { TestBox, type TestTask } from '../../../../core/clients/testing/index.ts';
import { gone, jobProcesses } from '../../../core/faults.ts';
import { folders, isRoot, sharedBox } from '../../../support.ts';

const FILES = 3000;
const DEEP = Array.from({ length: 12 }, () => 'n'.repeat(250)).join('/');

describe('changes too large for the core to hold', () => {
  let box: TestBox;
  let folder: string;
  let task: TestTask;
  before(async () => {
    folder = fs.mkdtempSync(join(tmpdir(), 'boxlog-test-'));
    box = await new TestBox().start();
    task = await box.spawn({
      folder,
      command: ['sh', '-c', `mkdir -p ${DEEP} && cd ${DEEP} && seq ${FILES} | xargs touch`],
    });
    expect((await task.ended(120_000)).state).to.equal('done');
  });
  after(async () => {
    await box.close();
    fs.rmSync(folder, { recursive: true });
  });

  /** Asks for the patch and reads none of it. */
  async function stalledReader() {
    const headers = { authorization: `Bearer ${fs.readFileSync(join(box.home, 'admin.token'), 'utf8').trim()}` };
    const asked = request({ socketPath: join(box.home, 'api.sock'), path: `/api/tasks/${task.id}/patch`, headers }).on(
      'error',
      () => {},
    );
    await once(asked.end(), 'response');
    const [pid] = jobProcesses(box.pid);
    expect(pid).to.be.a('number');
    return { asked, pid };
  }

  it('are read in a process of their own, which ends when its reader leaves', async () => {
    const { asked, pid } = await stalledReader();
    asked.destroy();
    await gone(pid);
  });

  it('leave no such process behind a core that is killed', async () => {
    const { pid } = await stalledReader();
    await box.crash();
    await gone(pid);
    await box.start();
  });

  it('are all there for a task that continues them', async () => {
    const next = await box.spawn({ continues: task.id, command: ['sh', '-c', `boxlog step "$(ls ${DEEP} | wc -l)"`] });
    expect(await next.ended(120_000)).to.include({ state: 'done', step: String(FILES) });
  });

  it('are listed and kept whole', async () => {
    expect(await task.diff()).to.have.length(FILES);
    await task.keep();
    expect(fs.readdirSync(join(folder, DEEP))).to.have.length(FILES);
  });
});

for (const isolated of isRoot ? [true, false] : [false]) {
  describe(`a start with more files than the core may hold, ${isolated ? 'with' : 'without'} isolation`, () => {
    const box = sharedBox({ isolated });
    const folder = folders();
    const PATH = DEEP.slice(0, 1500);
    const fill = (top) => `cd ${top}; mkdir -p ${PATH}; cd ${PATH}; seq ${2 * FILES} | xargs touch`;

    /** Runs a task, and says whether its start had a process of its own. */
    async function count(top, spec) {
      const seen = new Set();
      const timer = setInterval(() => jobProcesses(box.pid).map((pid) => seen.add(pid)), 5);
      const script = `cd ${top}; echo new > new; boxlog step "$(ls ${PATH} | wc -l)"`;
      const task = await box.spawn({ ...spec, command: ['sh', '-c', script] });
      await task.waitForEvent({ type: 'task.step' }, 120_000).finally(() => clearInterval(timer));
      const { state, step } = await task.ended(120_000);
      return [state, Number(step), seen.size > 0];
    }

    const cases = {
      "an earlier task's changes": ['.', () => ({ folder: folder() }), (id) => ({ continues: id })],
      "an earlier task's home": ['~', () => ({}), (id) => ({ continues: id })],
      'a lasting home': ['~', () => ({ home: 'large' }), () => ({ home: 'large' })],
    };
    for (const [what, [top, first, next]] of Object.entries(cases)) {
      it(`gives the task ${what} from a process of its own`, async () => {
        const task = await box.spawn({ ...first(), command: ['sh', '-ec', fill(top)] });
        const { state, error } = await task.ended(120_000);
        expect(state, error).to.equal('done');
        expect(await count(top, next(task.id))).to.eql(['done', 2 * FILES, true]);
      });
    }
  });
}
