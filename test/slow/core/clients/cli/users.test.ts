import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { BOXLOG, children } from '../../../../core/clients/cli/child.ts';
import { cleanups, folders, needsRoot, readLog } from '../../../../support.ts';

const NOBODY = 65534;

describe('installs', function () {
  this.timeout(60_000);
  needsRoot('running as another user');
  const defer = cleanups();
  const { start } = children();
  const folder = folders();
  let place: string;

  /** A copy of the build, of what it needs, and of Node. */
  before(() => {
    place = folder();
    const checkout = dirname(dirname(BOXLOG));
    const { packages } = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8'));
    const shipped = Object.keys(packages).filter(
      (path) => path && !packages[path].dev && existsSync(join(checkout, path)),
    );
    execFileSync('cp', ['-r', '--parents', 'dist', 'package.json', ...shipped, place], { cwd: checkout });
    cpSync(process.execPath, join(place, 'node'));
  });

  function boxlogAs(uid: number, home: string) {
    const boxlog = (...args) =>
      start(home, [join(place, 'node'), join(place, 'dist/boxlog.cjs'), ...args], { uid, gid: uid, cwd: '/' }).ended;
    defer(() => boxlog('stop'));
    return boxlog;
  }
  const SCRIPT = ['sh', '-c', 'boxlog step hello && node -p "process.getuid()"'];

  it('work from a folder that only root can read', async () => {
    chmodSync(place, 0o700);
    const home = join(folder(), 'box');
    const { code, stdout, stderr } = await boxlogAs(0, home)('run', '--', ...SCRIPT);
    expect(code, stderr).to.equal(0);
    expect(Number(stdout)).to.be.above(0);
    expect(readLog({ home }).map(({ text }) => text)).to.include('hello');
  });

  it('work for an ordinary user only with --no-isolation', async () => {
    chmodSync(place, 0o755);
    const home = join(folder(), 'box');
    mkdirSync(home);
    chownSync(home, NOBODY, NOBODY);
    const boxlog = boxlogAs(NOBODY, home);
    for (const command of [['serve'], ['run', '--', 'true']]) {
      const { code, stderr } = await boxlog(...command);
      expect(stderr).to.match(/sudo.*--no-isolation/);
      expect(code).to.equal(1);
    }
    const { stdout, stderr } = await boxlog('--no-isolation', 'run', '--', ...SCRIPT);
    expect(stdout, stderr).to.equal(`${NOBODY}\n`);
    expect((await boxlog('verify')).stdout).to.match(/^OK/);
  });

  it("tell a user who cannot reach root's box about sudo", async () => {
    chmodSync(place, 0o755);
    const home = join(folder(), 'box');
    const [asRoot, asUser] = [boxlogAs(0, home), boxlogAs(NOBODY, home)];
    const expectSudo = async () => {
      const commands = [['tasks'], ['verify'], ['vault', 'list'], ['--no-isolation', 'run', '--', 'true']];
      for (const { code, stderr } of await Promise.all(commands.map((command) => asUser(...command)))) {
        expect(stderr).to.include('sudo');
        expect(code).to.equal(1);
      }
    };
    await asRoot('apps', 'enable', 'example');
    writeFileSync(join(home, 'vault.env'), 'A=1\n', { mode: 0o600 });
    await expectSudo();
    await asRoot('stop');
    await expectSudo();
  });
});
