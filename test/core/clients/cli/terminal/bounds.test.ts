import { expect } from 'chai';
import { Admin } from '../../../../../core/clients/admin.ts';
import { Home } from '../../../../../core/system/paths.ts';
import { ATTACH, joinPath } from '../../../../../shared/link/attach.ts';
import { isRoot, ok, sharedBox } from '../../../../support.ts';
import { addPerson, onTcp, urlOf } from '../../../people/rig.ts';
import { terminals } from './rig.ts';

describe("the bounds of a task's terminal", () => {
  const box = sharedBox(() => onTcp({ isolated: isRoot }));
  const open = terminals();

  it("the terminal is not the caller's, and is the only one that the task sees", async function () {
    if (!isRoot) this.skip();
    const script = `boxlog run -- sh -c 'tty; ls /dev/pts; ls /proc/self/fd; stat -Lc "inside %d" /dev/stdin'`;
    const terminal = await open(box, `stat -Lc "outside %d" /dev/stdin; ${script}`);
    await terminal.shows('/dev/pts/0 0 ptmx 0 1 2 3 inside');
    const [outside, inside] = [...terminal.output.matchAll(/side (\d+)/g)].map(([, device]) => device);
    expect(inside).to.not.equal(outside);
  });

  it("it passes on colours, and no order to use the clipboard or to type into the caller's terminal", async () => {
    const orders = String.raw`\033]52;c;?\007\033[21t\033P$qm\033\\\005`;
    const terminal = await open(box, `boxlog run -- printf 'a${orders}\\033[31mb\\n'`);
    await terminal.ended;
    expect(terminal.output).to.include('a\x1b[31mb\r\n');
  });

  it("it may be joined by an admin or the task's own launcher, and by nobody else", async function () {
    if (!isRoot) this.skip();
    const [ann, bob, judge] = await Promise.all(
      Object.entries({ ann: 'launcher', bob: 'launcher', judge: 'approver' }).map(([name, role]) =>
        addPerson(box, name, [role]),
      ),
    );
    const { id } = ok(await ann('POST', '/api/tasks', { title: 'shell', command: ['cat'], terminal: true }));
    const BOX_URL = await urlOf(box);
    const join = ({ token }) =>
      new Admin(new Home(box.home), { BOX_URL, BOX_TOKEN: token }).upgrade(joinPath(id), ATTACH.protocol).then(
        (socket) => void socket.destroy(),
        ({ code }) => code,
      );
    expect(await Promise.all([ann, bob, judge].map(join))).to.deep.equal([undefined, 'forbidden', 'forbidden']);
    ok(await ann('POST', `/api/tasks/${id}/finish`, { ok: false }));
    expect(await join(ann)).to.equal('conflict');
  });
});
