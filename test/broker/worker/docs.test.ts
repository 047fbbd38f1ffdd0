import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { runAsWorker, useBox } from './rig.ts';

const page = readFileSync(new URL('../../../docs/workers.md', import.meta.url), 'utf8');
const example = (language) => page.split(`\`\`\`${language}\n`)[1].split('```')[0];
const spec = { tools: ['example.spend'], budgetCents: 1 };

describe('the examples of docs/workers.md', () => {
  const box = useBox();

  it('shell', async () => {
    const task = await box.spawn({ command: ['sh', '-ec', example('sh')] });
    expect(await task.ended()).to.include({ state: 'done', summary: 'Fixed the parser' });
  });

  for (const [needed, command] of [
    ['curl', ['bash', '-ec', example('bash')]],
    ['python3', ['python3', '-c', example('python')]],
    // A package can import itself by name.
    ['node', [process.execPath, '--input-type=module', '-e', example('js')]],
  ]) {
    const missing = spawnSync(needed, ['--version']).error;
    (missing ? it.skip : it)(missing ? `${needed} (skipped: not installed)` : needed, async () => {
      const task = await box.spawn(spec);
      const running = runAsWorker(task, command);
      const { id } = await box.waitForApproval();
      // By the time a later question is pending, so is the example's.
      await task.post('/ask', { question: 'Later?', key: 'later' });
      await box.approve(id);
      const { code, stdout, stderr } = await running;
      expect(code, stderr).to.equal(0);
      expect(stdout).to.match(/paid\W+40/);
      expect(await task.finish()).to.include({ step: 'Buying stamps', costCents: 40 });
    });
  }

  it('fake', async () => {
    const task = await box.fake(example('text'), { tools: spec.tools });
    expect(await task.ended()).to.include({ state: 'done', step: 'Done', costCents: 40.5 });
  });
});
