import * as fs from 'node:fs';
import { expect } from 'chai';
import { BOXLOG } from '../../../../core/clients/cli/child.ts';
import { callers } from '../../../../core/clients/cli/toolchains/rig.ts';
import { sharedBox } from '../../../../support.ts';

describe('shell completion', function () {
  this.timeout(30_000);
  const box = sharedBox();
  const caller = callers(box);

  async function inBash(...words) {
    caller.has({ 'bin/boxlog': `#!/bin/sh\nexec '${process.execPath}' '${BOXLOG}' "$@"` });
    const script = `source <(boxlog completion bash); COMP_WORDS=(boxlog "$@"); COMP_CWORD=$#; _boxlog; echo "\${COMPREPLY[@]}"`;
    return (await caller.start(['bash', '-c', script, 'bash', ...words], { path: ['bin'] })).stdout.trim();
  }
  const offered = async (...words) => (await caller.output(['__complete', '--', ...words])).match(/^[^\t\n]+/gm) ?? [];

  it('offers commands, flags, choices and profiles, and leaves the words after -- alone', async () => {
    caller.has({ 'boxlog.json': '{"profiles": {"ci": {}, "$(touch ran)": {}}}' });
    const [commands, ...rest] = await Promise.all([
      offered(''),
      offered('vault', 'l'),
      offered('run', '--title', 'show', '--fol'),
      offered('run', '--agent', '=', 'cl'),
      offered('run', '--profile', ''),
      offered('run', '--', 'sh', '--'),
    ]);
    expect(commands).to.include.members(['run', 'keep']).and.not.include('__complete');
    expect(rest).to.deep.equal([['list'], ['--folder'], ['claude'], ['ci'], []]);
  });

  it("offers task ids, and keeps a task's text out of the shell", async () => {
    const { id } = await box.spawn({ title: '$(touch ran) `touch ran`\nforged\t\x1b[2J' });
    expect(await inBash('show', '')).to.equal(`${id} last`);
    expect(await inBash('log', '--task', id.slice(0, 3))).to.equal(id);
    expect(fs.existsSync(caller.at('ran'))).to.equal(false);
    expect(await caller.output(['__complete', '--', 'keep', 't'])).to.match(/^\w+\t[ -~]+\n$/);
  });
});
