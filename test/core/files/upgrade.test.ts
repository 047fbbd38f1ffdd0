// Tasks as version 0.1 left them on disk.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { expect } from 'chai';
import { describeAsRoot, describeBothWays, put, Rig, snapshot } from '../sandbox/rig.ts';

function entryOf(root, path, store) {
  const { mode, size, uid, gid, ino, mtimeMs, ctimeMs } = fs.lstatSync(join(root, path));
  const kind = mode & fs.constants.S_IFDIR ? 'folder' : 'file';
  return { kind, mode: mode & 0o7777, size, uid, gid, stamp: `${ino} ${size} ${mtimeMs} ${ctimeMs}`, store, path };
}

function oldTask(rig, fields, record) {
  const task = {
    id: `told${rig.records.length}`,
    hasFolder: 'folder' in fields,
    spec: rig.spec(fields),
    layers: [],
    ...record,
  };
  rig.records.push(Object.assign(task, { execs: [] }));
  const root = join(rig.home.task(task.id), 'files');
  fs.mkdirSync(join(root, 'home'), { recursive: true });
  return [task, root];
}

/** A done task that changed `a`, added `new` and deleted `gone`. */
function sealedTask(rig, base, fields, keep) {
  const [task, root] = oldTask(rig, fields, { state: 'done', keep, keepEvents: keep ? 1 : 0 });
  const layer = put(join(root, 'layer'), { a: 'new\n', new: 'new\n' });
  put(join(root, 'before'), { 0: 'old\n', 1: 'old\n' });
  const deltas = [
    { path: 'a', before: entryOf(base, 'a', 'base'), after: entryOf(layer, 'a', task.id) },
    { path: 'gone', before: entryOf(base, 'gone', 'base') },
    { path: 'new', after: entryOf(layer, 'new', task.id) },
  ];
  put(root, { 'changes.json': JSON.stringify({ base, deltas }) });
  return [task, root];
}

const OLD = { a: 'old\n', gone: 'old\n' };
const applyByHand = (folder) => fs.rmSync(join(put(folder, { a: 'new\n', new: 'new\n' }), 'gone'));

describeBothWays('a task of version 0.1', (isolated) => {
  let rig: Rig;
  let folder: string;
  let before: object;
  beforeEach(() => {
    rig = new Rig(isolated);
    folder = rig.folder(OLD);
    before = snapshot(folder);
  });
  afterEach(() => rig.close());

  it('that is pending can be shown, continued, kept and undone', async () => {
    const [task] = sealedTask(rig, folder, { folder }, 'pending');
    expect(await rig.show(task)).to.include('-old\n+new\n');
    expect((await rig.done('ls | xargs', { folder, continues: task.id })).stdout).to.equal('a new\n');
    await rig.files.keep(task);
    expect(snapshot(folder)).to.have.keys('a', 'new');
    await rig.files.revert(task);
    expect(snapshot(folder)).to.eql(before);
  });

  it('that is kept survives a prune, and can be undone', async () => {
    const [task] = sealedTask(rig, folder, { folder }, 'kept');
    applyByHand(folder);
    expect(await rig.files.prune()).to.deep.include({ tasks: [], unkept: undefined });
    await rig.files.revert(task);
    expect(snapshot(folder)).to.eql(before);
  });

  it('whose keep was cut off is put back at boot', async () => {
    const [task, root] = sealedTask(rig, folder, { folder }, 'pending');
    put(folder, { a: 'new\n', [`.boxlog-${task.id}-2`]: 'new\n' });
    put(root, { journal: 'kept' });
    await rig.files.recover();
    expect(snapshot(folder)).to.eql(before);
  });

  it('is still a layer of its workspace', async () => {
    const w = rig.workspace(OLD);
    sealedTask(rig, join(rig.home.workspaces, 'w'), w);
    expect((await rig.done('grep "" *', w)).stdout).to.equal('a:new\nnew:new\n');
  });
});

describeAsRoot('a task of version 0.1', () => {
  it('that is unfinished resumes on its overlay, and is kept', async () => {
    const rig = new Rig(true);
    try {
      const folder = rig.folder(OLD);
      const [task, root] = oldTask(rig, { folder }, { state: 'running', keepEvents: 0 });
      const children = new Map(Object.keys(OLD).map((name) => [name, entryOf(folder, name, 'base')]));
      const tree = { ...entryOf(folder, '', 'base'), children };
      put(root, {
        'work/a': 'new\n',
        view: serialize({ kind: 'overlay', base: folder, layers: [], tree, hidden: [], copies: new Map() }),
      });
      expect(await (await rig.start('rm gone; echo more >> a', {}, task)).finish()).to.include({ state: 'done' });
      await rig.files.keep(task);
      expect(Object.values(snapshot(folder)).map((held) => held.slice(4))).to.eql(['new\nmore\n']);
    } finally {
      await rig.close();
    }
  });
});
