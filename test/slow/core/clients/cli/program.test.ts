import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'chai';
import { placeCommand } from '../../../../../core/clients/cli/run/program.ts';
import { startBox, type TestBox } from '../../../../../core/clients/testing/index.ts';
import { removeTrees } from '../../../../../core/system/files.ts';
import { describeAsRoot, put } from '../../../../core/sandbox/rig.ts';

describeAsRoot("boxlog run, of a program in someone's home", () => {
  let box: TestBox;
  let home: string;
  before(async () => {
    box = await startBox({ isolated: true });
  });
  after(() => box.close());
  beforeEach(() => {
    home = put(fs.realpathSync(fs.mkdtempSync('/var/tmp/someone-')), { private: 'x' });
  });
  afterEach(() => removeTrees(home));

  function programs(files, links = {}) {
    for (const name of Object.keys(files)) fs.chmodSync(join(put(home, { [name]: files[name] }), name), 0o700);
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(home, name));
  }

  async function output(...args) {
    const { code, stdout, stderr } = await box.cli(['run', ...args]);
    expect(code, stderr).to.equal(0);
    return stdout;
  }

  it('runs a script, and shows nothing beside it', async () => {
    programs({ 'agent.sh': '#!/bin/sh\nls "$(dirname "$0")"' });
    expect(await output('--', join(home, 'agent.sh'))).to.equal('agent.sh\n');
  });

  it('runs a script that is given to its interpreter, and shows nothing beside it', async () => {
    programs({ 'agent.sh': 'ls "$(dirname "$0")"; echo "$1"' });
    const printed = await output('--', 'sh', relative('.', join(home, 'agent.sh')), 'private');
    expect(printed).to.equal('agent.sh\nprivate\n');
  });

  it('runs an npm package with the packages beside it', async () => {
    const cli = 'lib/node_modules/tool/cli.js';
    const files = { [cli]: "#!/usr/bin/env node\nrequire('other')", 'lib/node_modules/other.js': 'console.log(1)' };
    programs(files, { tool: cli });
    expect(await output('--', join(home, 'tool'))).to.equal('1\n');
  });

  it("runs a Python environment's program, outside the folder and inside", async () => {
    const venv = join(home, 'project/.venv');
    execFileSync('python3', ['-m', 'venv', '--without-pip', venv]);
    programs({ 'project/.venv/bin/tool': `#!${venv}/bin/python\nimport json, sys; print(sys.prefix)` });
    expect(await output('--', join(venv, 'bin/tool'))).to.equal(`${venv}\n`);
    expect(await output('--folder', join(home, 'project'), '--', '.venv/bin/tool')).to.equal(`${venv}\n`);
  });

  it("runs a version manager's shim", async () => {
    programs({ 'env/shims/tool': `#!/bin/sh\nexec ${home}/env/versions/1/tool`, 'env/versions/1/tool': 'echo one' });
    expect(await output('--', join(home, 'env/shims/tool'))).to.equal('one\n');
  });

  it('mounts nothing that a link or script in the folder points to', () => {
    programs({ 'project/script': `#!${home}/private` }, { 'project/link': '../private' });
    for (const name of ['./script', './link']) {
      const placed = placeCommand([name], { folder: join(home, 'project'), mounts: [] }, { toolchains: false });
      expect(placed).to.deep.include({ command: [name], mounts: [], toolchains: [] });
    }
  });
});
