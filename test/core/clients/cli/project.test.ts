import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import { parseProject } from '../../../../core/clients/cli/project/file.ts';
import { PROJECT_SCHEMA_PATH, projectFile } from '../../../../scripts/openapi/project-file.ts';
import { sharedBox } from '../../../support.ts';
import { callers } from './toolchains/rig.ts';

const PROJECT = {
  command: ['echo', 'usual'],
  folder: '.',
  mounts: ['../data'],
  hosts: ['a.example'],
  env: { A: 'file', B: 'file' },
  limits: { memoryBytes: 300_000_000, processes: 99 },
  record: { content: false },
  profiles: { offline: { hosts: [], env: { B: 'profile' }, limits: { processes: 50 } } },
};

describe('boxlog.json', function () {
  this.timeout(30_000);
  const box = sharedBox();
  const caller = callers(box);
  const inProject = () => ({ cwd: caller.at('p') });
  const write = (fields) => caller.has({ 'data/x': '', 'p/boxlog.json': JSON.stringify(fields) });
  const parse = (text) =>
    parseProject({ path: 'boxlog.json', bytes: Buffer.from(text) }).catch(({ message }) => message);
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
    });

    fs.cpSync(caller.at('p'), caller.at('clone'), { recursive: true });
    expect((await run('--folder', '../clone', '--', 'true')).stderr).to.match(/ignored.*boxlog trust \S+clone/);
    write({ ...PROJECT, hosts: ['evil.example'] });
    const changed = await run('--', 'true');
    expect(changed.stderr).to.include('it has changed since you trusted it');
    expect(changed.hosts).to.deep.equal([]);
    write(PROJECT);
    await caller.output(['trust', '--revoke', 'p']);
    expect((await run('--', 'true')).hosts).to.deep.equal([]);
  });

  it('puts a profile over the file, and flags over both', async () => {
    write(PROJECT);
    await caller.output(['trust', 'p']);
    const offline = await run('--profile', 'offline');
    expect(offline).to.deep.include({ hosts: [], env: { A: 'file', B: 'profile' } });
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

  it('may have a BOM and CRLF', async () => {
    expect(await parse(`\ufeff${JSON.stringify(PROJECT, null, 2).replaceAll('\n', '\r\n')}`)).to.deep.equal(PROJECT);
  });

  it('names the line and the field that are wrong', async () => {
    for (const [text, cause] of [
      ['{\r\n"title": "a",\r\n"host": []}', 'Line 3: It has an unknown field: host'],
      ['{"profiles": {"a": {\n"limits": {\n"processes": "9"}}}}', 'Line 3: "profiles.a.limits.processes" must be a'],
      ['{"hosts": ["a.example",\n"https://b.example/x"]}', 'Line 2: "hosts.1" cannot be used'],
      ['{"hosts": [],\n"hosts": ["a.example"]}', 'Line 2: "hosts" is given twice'],
      ['{\n"title": "a"\n"prompt": "b"}', 'Line 3: It is not valid JSON (comma expected)'],
      ['{\n// why\n}', 'Line 2: It is not valid JSON'],
      ['{"git":\n{"name": "a"}}', 'Line 2: "git.email" is missing'],
      ['[]', 'Line 1: It must be an object'],
    ]) {
      expect(await parse(text)).to.include(cause);
    }
  });

  it('has a JSON Schema that is up to date, and agrees', () => {
    const schema = JSON.parse(fs.readFileSync(PROJECT_SCHEMA_PATH, 'utf8'));
    expect(schema).to.deep.equal(projectFile());
    const check = new Ajv({ strict: false }).compile(schema);
    expect([PROJECT, { host: [] }, { limits: { processes: '9' } }].map((file) => check(file))).to.deep.equal([
      true,
      false,
      false,
    ]);
  });
});
