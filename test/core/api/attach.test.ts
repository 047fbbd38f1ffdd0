import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../core/clients/admin.ts';
import { Home } from '../../../core/system/paths.ts';
import { ATTACH } from '../../../shared/link/attach.ts';
import { encodeFrames } from '../../../shared/link/frames.ts';
import { Link } from '../../../shared/link/link.ts';
import { boxes, folders, logText, ok, sharedBox, until } from '../../support.ts';
import { failureOf } from '../log/rig.ts';

describe('api.sock', () => {
  const { start, make } = boxes();

  it('closes an attached connection that sends a frame it should not, and serves on', async () => {
    const box = await start();
    for (const heads of [
      [{ op: 'stdin-end' }, { op: 'stdin' }],
      [{ op: 'stdin-end' }, { op: 'what' }],
      [null],
      [{ op: 'start', spec: 7 }],
    ]) {
      const socket = await new Admin(new Home(box.home)).upgrade(ATTACH.path, ATTACH.protocol);
      socket
        .on('error', () => {})
        .write(encodeFrames(heads.map((head) => ({ head: JSON.stringify(head), body: 'x' }))));
      await new Promise((closed) => socket.resume().on('close', closed));
      ok(await box.api('GET', '/api/health'));
    }
  });

  it('does not take the place of a file', async () => {
    const box = make();
    writeFileSync(join(box.home, 'api.sock'), 'notes');
    expect(await failureOf(box.start())).to.match(/api\.sock is not a socket/);
    expect(existsSync(join(box.home, 'api.sock'))).to.equal(true);
  });
});

describe('a view that is asked for before the start', () => {
  const box = sharedBox();
  const makeFolder = folders();
  const taskFolders = () => readdirSync(join(box.home, 'tasks'));

  /** Resolves once the view is saved. */
  async function announced(viewed) {
    const before = taskFolders();
    const [said, heads] = [[], []];
    const link = new Link(await new Admin(new Home(box.home)).upgrade(ATTACH.path, ATTACH.protocol), {
      message: (head, body) => heads.push(head) && said.push(body),
      close() {},
    });
    link.send({ op: 'view', ...viewed });
    const id = await until('the view', () =>
      taskFolders().find((id) => !before.includes(id) && existsSync(join(box.home, 'tasks', id, 'files/view'))),
    );
    const run = async (spec) => {
      link.send({ op: 'start', spec: { title: 'a', command: ['sh', '-c', 'cat *'], ...spec } });
      const last = await until('the end', () => heads.find(({ op }) => op === 'ended' || op === 'refused'));
      return { ...last, output: said.join('') };
    };
    return { id, link, run };
  }
  function project(files) {
    const folder = makeFolder();
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return folder;
  }

  it('is the one that the task gets, and an edit after it is kept', async () => {
    const folder = project({ a: 'early' });
    const { id, run } = await announced({ folder });
    writeFileSync(join(folder, 'a'), 'late');
    ok(await box.api('POST', '/api/prune'));
    const { task, output } = await run({ folder, command: ['sh', '-c', 'cat a; echo more >> a'] });
    expect([task.id, output]).to.eql([id, 'early']);
    expect(ok(await box.api('POST', `/api/tasks/${id}/keep`)).keep).to.equal('conflict');
  });

  it('is dropped if the start names another folder, or hides more', async () => {
    const [folder, other] = [project({ a: 'a', b: 'b' }), project({ c: 'c' })];
    for (const [spec, expected] of [
      [{ folder: other }, 'c'],
      [{ folder, hide: ['b'] }, 'a'],
    ]) {
      const { id, run } = await announced({ folder });
      expect((await run(spec)).output).to.equal(expected);
      expect(taskFolders()).not.to.include(id);
    }
  });

  it('leaves nothing if the caller goes, or the start is refused', async () => {
    const folder = project({ a: 'a' });
    const [left, refused] = [await announced({ folder }), await announced({ folder })];
    left.link.end();
    expect((await refused.run({ folder, mounts: ['/no/such'] })).error).to.include('/no/such');
    for (const { id } of [left, refused]) {
      await until('its removal', () => !taskFolders().includes(id));
      expect(logText(box)).not.to.include(id);
    }
  });
});
