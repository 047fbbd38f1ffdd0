import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { expect } from 'chai';
import { loadBundle } from '../../../core/clients/compiled.ts';
import { DIST } from '../../../core/system/paths.ts';
import { buildBytecode } from '../../../scripts/build-bytecode.ts';
import { boxes, folders } from '../../support.ts';

const LIST_AT_EXIT = `const vm = require('node:vm');
  const fromBytecode = [];
  vm.Script = class extends vm.Script {
    constructor(source, options) {
      super(source, options);
      fromBytecode.push(this.cachedDataRejected === false ? options.filename : 'bytecode that V8 refused');
    }
  };
  process.on('exit', () => console.log(JSON.stringify(Object.keys(require.cache).toSpliced(1, 0, ...fromBytecode))));
  require(process.argv[1]);`;

/** The package's own bundles and the libraries that a command line loads. No core runs on its home. */
function loadedBy(...args) {
  const env = { BOX_HOME: '/nonexistent/boxlog' };
  const { stdout } = spawnSync(process.execPath, ['-e', LIST_AT_EXIT, join(DIST, 'boxlog.cjs'), ...args], { env });
  const files = JSON.parse(String(stdout).trimEnd().split('\n').at(-1)).slice(1);
  return [...new Set(files.map((file) => /node_modules\/([^/]+)/.exec(file)?.[1] ?? basename(file)))];
}

describe('the boxlog program', () => {
  const folder = folders();
  const { start } = boxes();

  it('runs a bundle as it is, if that has changed since its bytecode was made', () => {
    const top = folder();
    const bundle = join(top, 'bundle.cjs');
    writeFileSync(bundle, 'module.exports = "old";');
    buildBytecode(top);
    expect(loadBundle(bundle, createRequire(bundle))).to.equal('old');
    writeFileSync(bundle, 'module.exports = "new";');
    expect(loadBundle(bundle, createRequire(bundle))).to.equal('new');
  });

  it("loads only its command's bundle", () => {
    expect(loadedBy('status')).to.deep.equal(['tasks.cjs']);
    expect(loadedBy('stop')).to.deep.equal(['serve.cjs']);
  });

  it('finds the command behind the flags of the box, whatever their values', () => {
    expect(loadedBy('--vault', 'log', '--no-isolation', '--port=0', 'status')).to.include('tasks.cjs');
  });

  it("runs a task's own commands behind the flags of the box too", async () => {
    const box = await start();
    const task = await box.spawn({ command: ['boxlog', '--home', box.home, '--no-isolation', 'step', 'hello'] });
    await task.waitForState('done');
    expect((await task.events('task.step')).map(({ text }) => text)).to.eql(['hello']);
    expect(loadedBy('--port=0', 'mcp')).to.eql(['mcp.cjs']);
    expect((await box.cli(['--port=0', 'mcp', '--log', '--help'])).stdout).to.match(/^Usage: boxlog mcp/);
  });

  it('loads every command for the help, and still not the core', () => {
    expect(loadedBy('--help', 'status')).to.include('all.cjs').and.not.include.members(['core.cjs']);
  });
});
