import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { mapsTaskIds } from '../../../../../core/boot/id-maps.ts';
import { judgeKernel } from '../../../../../core/clients/cli/doctor/machine.ts';
import { Retired } from '../../../../../core/vault/retired.ts';
import { BOXLOG, children } from '../../../../core/clients/cli/child.ts';
import { boxes, chained, folders, needsRoot, sha256 } from '../../../../support.ts';

describe('doctor', () => {
  const makeFolder = folders();
  const { start } = children();
  const { start: startBox } = boxes();

  async function doctor(home: string, flags: string[] = [], { before = [], env = {} } = {}) {
    const command = [...before, process.execPath, BOXLOG, 'doctor', '--json', ...flags];
    const { code, stdout } = await start(home, command, { env: { PATH: process.env.PATH, BOX_HOME: home, ...env } })
      .ended;
    const { ok, checks } = JSON.parse(stdout);
    expect(code).to.equal(ok ? 0 : 1);
    for (const { state, fix } of checks) expect(Boolean(fix)).to.equal(state === 'failed' || state === 'warning');
    return { ok, ...Object.fromEntries(checks.map((finding) => [finding.check, finding])) };
  }

  it("names each fault in a box's files with its fix, and leaves them as they are", async () => {
    const home = makeFolder();
    writeFileSync(join(home, 'vault.env'), 'A_KEY=never-printed\n');
    chmodSync(join(home, 'vault.env'), 0o644);
    writeFileSync(join(home, 'policy.json'), '\ufeff{\r\n"alwaysAskCents": "a lot"}');
    writeFileSync(join(home, 'log.jsonl'), chained([{ type: 'a' }, { type: 'b' }]).replace('"a"', '"c"'));
    const listing = () => execFileSync('ls', ['-lAR', '--full-time', home], { encoding: 'utf8' });
    const before = listing();
    const found = await doctor(home, ['--no-isolation']);
    expect(found.ok).to.equal(false);
    expect(found.home).to.include({ state: 'warning', fix: `Run: chmod 711 ${home}` });
    expect(found.vault).to.include({ state: 'failed', fix: `Run: chmod 600 ${home}/vault.env` });
    expect(found.policy.message).to.include('alwaysAskCents');
    expect(found.chain.message).to.match(/damaged: .*line [12]/);
    expect(JSON.stringify(found)).not.to.include('never-printed');
    expect(listing()).to.equal(before);
  });

  it('says when the traces of former secrets have grown many', async () => {
    const home = makeFolder();
    const keys = Array.from({ length: 2000 }, (_, n) => sha256(String(n)));
    new Retired(join(home, 'vault-traces.json')).remember(new Set(keys));
    const { vault } = await doctor(home, ['--no-isolation']);
    expect([vault.state, vault.fix.endsWith(`delete ${home}/vault-traces.json.`)]).to.eql(['warning', true]);
  });

  it('asks a running core, and finds the agents on the PATH and their keys', async () => {
    const box = await startBox({ vault: { ANTHROPIC_API_KEY: 'made-up-key' } });
    await box.api('POST', '/api/pause', {});
    const bin = makeFolder();
    for (const name of ['claude', 'codex']) writeFileSync(join(bin, name), '', { mode: 0o755 });
    const found = await doctor(box.home, [], { env: { PATH: bin } });
    expect(found.ok).to.equal(true);
    expect(found.core.fix).to.equal('Run: boxlog resume');
    expect(found.git.state).to.equal('warning');
    expect(found.claude.state).to.equal('ok');
    expect(found.codex.fix).to.equal('Run: sudo boxlog vault set OPENAI_API_KEY');
  });

  it('does not take a refusal for damage', async () => {
    const box = await startBox();
    const found = await doctor(box.home, ['--no-isolation'], { env: { BOX_TOKEN: 'unknown' } });
    expect([found.access.state, found.chain.state]).to.eql(['failed', 'skipped']);
  });

  it("compares a kernel's version by its numbers", () => {
    const versions = ['4.19.0', '5.4.0-216-generic', '5.12.0', '5.15.0-1', '5.19.0', '6.1.0-37-amd64', '10.0'];
    expect(versions.map((version) => judgeKernel(version).state).join(' ')).to.equal(
      'failed failed warning warning ok ok ok',
    );
  });

  it('wants every uid that a task may get to be mapped', () => {
    expect(mapsTaskIds('         0          0 4294967295\n')).to.equal(true);
    expect(mapsTaskIds('0 0 1900000000\n1900000000 1900000001 200000000\n')).to.equal(true);
    expect(mapsTaskIds('0 1000 1\n1 100000 65536\n')).to.equal(false);
    expect(mapsTaskIds('0 0 2013265919\n')).to.equal(false);
  });

  describe('as root', () => {
    needsRoot('trying namespaces and mounts');

    it('tries what a task needs, and makes no home', async () => {
      const folder = makeFolder();
      const found = await doctor(join(folder, 'box'));
      for (const check of [
        'uids',
        'cgroups',
        'namespaces',
        'network',
        'overlay',
        'disks',
        'ptrace',
        'seccomp',
        'access',
        'home',
      ]) {
        expect(found[check].state, found[check].message).to.equal('ok');
      }
      expect(readdirSync(folder)).to.eql([]);
    });

    it('names a capability that is missing', async () => {
      const found = await doctor(join(makeFolder(), 'box'), [], { before: ['setpriv', '--bounding-set=-sys_ptrace'] });
      expect(found.ok).to.equal(false);
      expect(found.ptrace.fix).to.include('CAP_SYS_PTRACE');
    });

    it('gives the reason where uids are unmapped, as run does', async () => {
      const home = join(makeFolder(), 'box');
      const before = ['unshare', '--map-root-user'];
      const [found, run] = await Promise.all([
        doctor(home, [], { before }),
        start(home, [...before, process.execPath, BOXLOG, 'run', '--', 'true']).ended,
      ]);
      expect(found.uids.state).to.equal('failed');
      expect(run.stderr).to.include(found.uids.message).and.include('rootless container');
      expect(run.code).to.equal(1);
      expect(existsSync(home)).to.equal(false);
    });
  });
});
