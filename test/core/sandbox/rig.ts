import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { expect } from 'chai';
import { createFiles } from '../../../core/files/index.ts';
import { programsRun } from '../../../core/observed/programs.ts';
import { createSandbox } from '../../../core/sandbox/index.ts';
import { resolvePaths } from '../../../core/sandbox/resolve.ts';
import { removeTrees } from '../../../core/system/files.ts';
import { Home } from '../../../core/system/paths.ts';
import { specSchema } from '../../../shared/spec.ts';

export const isRoot = process.geteuid() === 0;

/** Adds a line to `execs` for each program that starts. */
const observerFor = (execs) => ({
  wantsPrograms: true,
  watchBegan() {},
  watchFailed() {},
  sawProgram: (program) => execs.push({ bytes: JSON.stringify(program) }),
  sawBlocked() {},
});

/** A group of tests that is skipped, with the reason, without root. */
export function describeAsRoot(title, body) {
  return isRoot ? describe(title, body) : describe.skip(`${title} (skipped: needs root)`, body);
}

/** The same tests with isolation and without. */
export function describeBothWays(title, body) {
  describeAsRoot(`${title}, with isolation`, () => body(true));
  describe(`${title}, without isolation`, () => body(false));
}

/** Writes files from `{path: content}`, making folders as needed. */
export function put(folder, files) {
  fs.mkdirSync(folder, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true });
    fs.writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** All that a folder holds, by path, a character for each byte. */
export function snapshot(folder, below = '') {
  const at = (path) => Buffer.concat([Buffer.from(folder), Buffer.from(`/${path}`, 'latin1')]);
  const entries = fs.readdirSync(at(below), 'latin1').flatMap((name) => {
    const path = below + name;
    const stats = fs.lstatSync(at(path));
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isDirectory()) return [[path, `${mode} folder`], ...Object.entries(snapshot(folder, `${path}/`))];
    if (stats.isSymbolicLink()) return [[path, `link ${fs.readlinkSync(at(path), 'latin1')}`]];
    return [[path, stats.isFile() ? `${mode} ${fs.readFileSync(at(path), 'latin1')}` : 'special']];
  });
  return Object.fromEntries(entries);
}

/** The sandbox and the files module in a throw-away home, with a list in place of the log. */
export class Rig {
  records = [];
  keeps = [];
  workers = [];
  cleanups = [];
  /** Replace to make logging a keep fail. */
  beforeKeepIsLogged = async () => {};

  constructor(isolated, homeName = 'home') {
    this.root = fs.realpathSync(fs.mkdtempSync('/var/tmp/confine-'));
    this.home = new Home(join(this.root, homeName));
    fs.mkdirSync(this.home.tasks, { recursive: true, mode: 0o711 });
    this.boot(isolated);
  }

  boot(isolated) {
    const { home } = this;
    const log = {
      tasks: () => this.records,
      task: (id) => this.records.find((task) => task.id === id),
      roomForKeep: async () => Number.POSITIVE_INFINITY,
      programsRun: (id) => programsRun({ gapsOf: () => [], pages: () => [log.task(id).execs ?? []] }, id),
      storedBytes: (_id, fields) => Buffer.byteLength(JSON.stringify(fields)),
      recordKeep: async (id, fields) => {
        await this.beforeKeepIsLogged(fields);
        this.keeps.push(fields);
        const task = log.task(id);
        Object.assign(task, { keep: fields.result, keepEvents: task.keepEvents + 1 });
      },
    };
    this.isolated = isolated;
    this.sandbox = createSandbox({ home, isolated, vaultFile: join(home.root, 'vault.env') });
    this.files = createFiles({ home, isolated, log });
  }

  folder(files = {}, name = 'project') {
    return put(join(this.root, name), files);
  }

  workspace(files = {}) {
    put(join(this.home.workspaces, 'w'), files);
    return { workspace: 'w' };
  }

  spec(fields) {
    return { ...specSchema.parse({ title: 'test', ...fields }), worker: 'command' };
  }

  /** Starts a shell script or an argv. Pass `task` to start an earlier one again. */
  async start(script, fields = {}, task = this.#create(fields)) {
    const place = await resolvePaths(task.spec, this.home, join(this.home.root, 'vault.env'));
    const facts = await this.files.open(task.id, task.spec, place).catch((error) => {
      task.state = 'failed';
      throw error;
    });
    Object.assign(task, facts);
    const worker = await this.sandbox.start({
      ...task,
      uid: this.isolated ? 0x7e000000 + randomBytes(2).readUInt16BE() : undefined,
      command: Array.isArray(script) ? script : ['sh', '-ec', script],
      env: () => task.spec.env,
      observer: observerFor(task.execs),
    });
    this.workers.push(worker);
    const end = async () => {
      const [stdout, stderr, exit] = await Promise.all([text(worker.stdout), text(worker.stderr), worker.exited]);
      worker.proxy.close();
      return { ...exit, stdout, stderr };
    };
    const finish = async () => {
      const result = await end();
      if (result.code !== 0) {
        Object.assign(task, result, { state: 'failed' });
        await this.files.offer(task);
        return task;
      }
      await this.files.seal(task);
      this.records.push(...this.records.splice(this.records.indexOf(task), 1));
      await this.files.offer(Object.assign(task, result, { state: 'done' }));
      return task;
    };
    /** Resolves to the next thing that the worker prints. */
    const said = async () => {
      if (worker.stdout.readableLength === 0) await once(worker.stdout, 'readable');
      return String(worker.stdout.read()).trim();
    };
    return { task, worker, end, finish, said };
  }

  async run(script, fields) {
    return (await this.start(script, fields)).finish();
  }

  /** Runs a script that must succeed. */
  async done(script, fields) {
    const task = await this.run(script, fields);
    expect(task.state, `${task.cause ?? task.code} ${task.stderr}`).to.equal('done');
    return task;
  }

  /** The task's patch, or another form of its changes, as text with a character for each byte. */
  async show(task, showing = {}) {
    return (await buffer(this.files.report(task, { form: 'patch', ...showing }))).toString('latin1');
  }

  #create(fields) {
    const spec = this.spec(fields);
    const seen = this.records.filter((task) => task.state === 'done' && task.spec.workspace && spec.workspace);
    const layers = seen.map(({ id }) => id).reverse();
    const task = {
      id: `t${randomBytes(5).toString('hex')}`,
      state: 'running',
      hasFolder: 'folder' in fields,
      spec,
      layers,
      execs: [],
      keepEvents: 0,
      endedAt: new Date().toISOString(),
    };
    fs.mkdirSync(this.home.task(task.id));
    fs.chmodSync(this.home.task(task.id), 0o711);
    this.records.push(task);
    return task;
  }

  async close() {
    for (const worker of this.workers) {
      worker.kill();
      worker.proxy.close();
      await worker.exited;
    }
    await Promise.all(this.records.map(({ id }) => this.sandbox.release(id)));
    for (const cleanup of this.cleanups.reverse()) await cleanup();
    removeTrees(this.root);
  }
}

/** The error that a promise rejects with. */
export const failure = (promise) =>
  promise.then(
    () => expect.fail('it did not reject'),
    (error) => error,
  );
