// Real toolchains, sudo and shells. A test skips if its program is not installed.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect } from 'chai';
import { BOXLOG } from '../core/clients/cli/child.ts';
import { callers, SYSTEM, says } from '../core/clients/cli/toolchains/rig.ts';
import { describeAsRoot } from '../core/sandbox/rig.ts';
import { needsProgram, sharedBox } from '../support.ts';

const MIB = 2 ** 20;

describeAsRoot('real toolchains', () => {
  const box = sharedBox({ isolated: true });
  const caller = callers(box);
  const { PATH, HOME, RUSTUP_HOME } = process.env;
  const asInstalled = { env: { PATH, HOME, RUSTUP_HOME } };
  const run = (...argv) => ['run', '--memory', '256MB', '--folder', 'p', '--', ...argv];

  it("make finds the active environment's Python and its packages", async function () {
    for (const program of ['python3', 'make']) needsProgram(this, program);
    caller.has({ 'p/Makefile': 'test:\n\t@python -c "import mine, sys; print(sys.prefix)"\n' });
    execFileSync('python3', ['-m', 'venv', '--without-pip', caller.at('venv')]);
    const [python] = fs.readdirSync(caller.at('venv/lib'));
    caller.has({ [`venv/lib/${python}/site-packages/mine.py`]: '', 'venv/pip.conf': 'PRIVATE' });
    expect(await caller.output(run('make', 'test'), { path: ['venv/bin'] })).to.equal(`${caller.at('venv')}\n`);
    expect(await caller.leaks({ path: ['venv/bin'] })).to.equal('');
  });

  it('cargo builds and runs a crate', async function () {
    needsProgram(this, 'cargo');
    caller.has({
      'p/Cargo.toml': '[package]\nname = "p"\nversion = "0.1.0"\n',
      'p/src/main.rs': 'fn main() { println!("rust"); }',
    });
    expect(await caller.output(run('cargo', 'run', '-q'), asInstalled)).to.equal('rust\n');
  });

  it('a JVM plans its heap within the limit, and reads a name that is not ASCII', async function () {
    needsProgram(this, 'java');
    const body = 'new java.io.FileReader("caf\\u00e9"); System.out.print(Runtime.getRuntime().maxMemory());';
    caller.has({
      'p/café': '',
      'p/L.java': `class L { public static void main(String[] a) throws Exception { ${body} } }`,
    });
    expect(Number(await caller.output(run('java', 'L.java'), asInstalled))).to.be.within(MIB, 256 * MIB);
  });

  it('Go knows the limit', async function () {
    needsProgram(this, 'go');
    caller.has({
      'p/m.go': 'package main\nimport ("fmt"; "runtime/debug")\nfunc main() { fmt.Print(debug.SetMemoryLimit(-1)) }',
    });
    expect(Number(await caller.output(run('go', 'run', 'm.go'), asInstalled))).to.be.within(200 * MIB, 256 * MIB);
  });

  it("sudo's reset of PATH does not change which program runs", async function () {
    needsProgram(this, 'sudo');
    caller.has({ 'bin/node': says('mine') });
    const argv = ['sudo', `BOX_HOME=${box.home}`, process.execPath, BOXLOG, 'run', '--', 'node'];
    const { stdout, stderr } = await caller.start(argv, { path: ['bin'] });
    expect(stdout, stderr).to.equal('mine\n');
  });

  it("a command that has outlived its sudo runs the user's shell files as that user", async () => {
    const passwd = `root:x:0:0::/root:/bin/sh\nann:x:4242:4242::${caller.home}:/bin/bash\n`;
    caller.has({ passwd, '.profile': 'id -u > ~/ran-as; PATH=~/bin:$PATH', 'bin/node': says('hers') });
    caller.giveTo(4242);
    const sudo = `env -i PATH=${SYSTEM} BOX_HOME=${box.home} SUDO_UID=4242 SUDO_USER=ann`;
    const script = `mount --bind passwd /etc/passwd && ${sudo} "$@"`;
    const argv = ['unshare', '-m', 'sh', '-c', script, 'sh', process.execPath, BOXLOG, 'run', '--', 'node'];
    const { stdout, stderr } = await caller.start(argv);
    expect(stdout, stderr).to.equal('hers\n');
    expect(fs.readFileSync(caller.at('ran-as'), 'utf8')).to.equal('4242\n');
  });

  const COMPLETING = {
    fish: 'boxlog completion fish | source; complete -C "boxlog show "',
    // zsh completes only in a terminal, so it types into a second one.
    zsh: `zmodload zsh/zpty; zpty z zsh -f
      zpty -w z 'autoload compinit; compinit -uD; source <(boxlog completion zsh); echo RE""ADY'; zpty -r z text '*READY*'
      zpty -wn z $'boxlog show \\t'; zpty -r z text '*touch ran*touch ran*'; print -r -- $text`,
  };
  for (const [shell, script] of Object.entries(COMPLETING)) {
    it(`${shell} completes a task's id, and shows its title as text`, async function () {
      needsProgram(this, shell);
      caller.has({ 'bin/boxlog': `#!/bin/sh\nexec '${process.execPath}' '${BOXLOG}' "$@"` });
      const { id } = await box.spawn({ title: '$(touch ran) `touch ran` (touch ran)' });
      const { stdout, stderr } = await caller.start([shell, '-c', script], { path: ['bin'], env: { TERM: 'vt100' } });
      expect(stdout, stderr).to.include(id).and.include('$(touch ran)');
      expect(fs.existsSync(caller.at('ran'))).to.equal(false);
    });
  }
});
