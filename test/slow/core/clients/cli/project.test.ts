import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect } from 'chai';
import { BOXLOG } from '../../../../core/clients/cli/child.ts';
import { callers } from '../../../../core/clients/cli/toolchains/rig.ts';
import { sharedBox } from '../../../../support.ts';

const PROJECT = {
  command: ['echo', 'usual'],
  folder: '.',
  mounts: ['../data'],
  hosts: ['a.example'],
  env: { A: 'file', B: 'file' },
  limits: { memoryBytes: 300_000_000, processes: 99 },
  record: { content: false },
  otel: true,
  profiles: { offline: { hosts: [], otel: false, env: { B: 'profile' }, limits: { processes: 50 } } },
};

describe('boxlog.json', function () {
  this.timeout(30_000);
  const box = sharedBox();
  const caller = callers(box);
  const inProject = () => ({ cwd: caller.at('p') });
  const write = (fields) => caller.has({ 'data/x': '', 'p/boxlog.json': JSON.stringify(fields) });
  async function run(...args) {
    const { stdout, stderr, code } = await caller.boxlog(['run', '--detach', '--json', ...args], inProject());
    return { stderr, ...(code === 0 && JSON.parse(stdout)) };
  }

  it('counts only while exactly that content, in that folder, is trusted', async () => {
    write(PROJECT);
    const ignored = await run('--', 'true');
    expect(ignored.stderr).to.match(/boxlog\.json is ignored, because you have not trusted it.*boxlog trust\n/);
    expect(ignored.hosts).to.deep.equal([]);
    expect(await run('--profile', 'offline', '--', 'true')).to.not.have.property('id');

    expect(await caller.output(['trust'], inProject())).to.include('hosts: ["a.example"]');
    expect(await run()).to.deep.include({
      command: ['/usr/bin/echo', 'usual'],
      folder: caller.at('p'),
      mounts: [caller.at('data')],
      hosts: ['a.example'],
      record: { content: false, programs: true },
      otel: true,
    });

    fs.cpSync(caller.at('p'), caller.at('clone'), { recursive: true });
    expect((await run('--folder', '../clone', '--', 'true')).stderr).to.include(`boxlog trust ${caller.at('clone')}\n`);
    write({ ...PROJECT, hosts: ['evil.example'] });
    const changed = await run('--', 'true');
    expect(changed.stderr).to.include('it has changed since you trusted it');
    expect(changed.hosts).to.deep.equal([]);
    write(PROJECT);
    await caller.output(['trust', '--revoke', 'p']);
    expect((await run('--', 'true')).hosts).to.deep.equal([]);
  });

  it('names a command that trusts the file when it is pasted into a shell', async () => {
    const folder = "it's $HOME; (copy)";
    caller.has({ 'p/x': '', [`${folder}/boxlog.json`]: '{"title": "Trusted"}' });
    const flags = ['--folder', caller.at(folder), '--', 'true'];
    const [, words] = /then run: boxlog (.*)/.exec((await run(...flags)).stderr);
    await caller.start(['/bin/sh', '-c', `"$0" "$1" ${words}`, process.execPath, BOXLOG]);
    expect((await run(...flags)).title).to.equal('Trusted');
  });

  it("does not take /boxlog.json for the current folder's", async () => {
    write(PROJECT);
    expect((await caller.boxlog(['trust', '/boxlog.json'], inProject())).stderr).to.include('no boxlog.json in /.');
  });

  it('puts a profile over the file, and flags over both', async () => {
    write(PROJECT);
    await caller.output(['trust', 'p']);
    const offline = await run('--profile', 'offline');
    expect(offline).to.deep.include({ hosts: [], otel: false, env: { A: 'file', B: 'profile' } });
    expect(offline.limits).to.include({ memoryBytes: 300_000_000, processes: 50 });
    const flagged = await run('--host', 'b.example', '--env', 'A=flag', '--processes', '7', '--', 'true');
    expect(flagged).to.deep.include({ hosts: ['a.example', 'b.example'], env: { A: 'flag', B: 'file' } });
    expect(flagged.limits.processes).to.equal(7);
    expect((await run('--profile', 'constructor')).stderr).to.include('no profile constructor. It has: offline.');
  });

  it('follows no link that has since been put where it names a path', async () => {
    write({ mounts: ['cache'] });
    await caller.output(['trust', 'p']);
    caller.has({}, { 'p/cache': '../.ssh' });
    expect((await run('--', 'true')).stderr).to.include('names cache, which is a link out of its folder');
  });

  it('is not waited for if it is a pipe, and cannot be trusted', async () => {
    write({});
    fs.rmSync(caller.at('p/boxlog.json'));
    execFileSync('mkfifo', [caller.at('p/boxlog.json')]);
    expect((await run('--', 'true')).stderr).to.include('is ignored');
    expect((await caller.boxlog(['trust', 'p'])).stderr).to.include('must be a file');
  });
});
