import * as fs from 'node:fs';
import { expect } from 'chai';
import { describeAsRoot, describeBothWays, Rig, snapshot } from '../sandbox/rig.ts';

const LIST = 'find . -mindepth 1 | sort | xargs';

describeBothWays('layers', (isolated) => {
  let rig: Rig;
  beforeEach(() => {
    rig = new Rig(isolated, 'a, b:c');
  });
  afterEach(() => rig.close());

  it('stack in the order of finishing, over a base that is never written', async () => {
    const w = rig.workspace({ file: 'base\n' });
    const base = snapshot(rig.home.workspaces);
    const slow = await rig.start('read _; echo slow >> file', w);
    await rig.done('echo quick >> file; touch quick', w);
    slow.worker.stdin.end('\n');
    await slow.finish();
    await rig.run('touch failed; exit 1', w);
    expect((await rig.done(`cat file; ${LIST}`, w)).stdout).to.equal('base\nslow\n./file ./quick\n');
    expect(snapshot(rig.home.workspaces)).to.deep.equal(base);
  });

  it('carry deletions, renames and changes of kind', async () => {
    const w = rig.workspace({ 'a/b/one': '1', 'c/two': '2', 'd/three': '3', four: '4', 'x/y/five': '5' });
    const rename = (from, to) => `python3 -c "import os; os.rename('${from}', '${to}')"`;
    const first = await rig.done(
      `${rename('a', 'moved')}; ${rename('x/y', 'moved/y')}; rm -r c d four; mkdir c four; touch c/new d; ${LIST}`,
      w,
    );
    expect(first.stdout).to.equal(
      './c ./c/new ./d ./four ./moved ./moved/b ./moved/b/one ./moved/y ./moved/y/five ./x\n',
    );
    expect((await rig.done(`${LIST}; cat moved/b/one moved/y/five`, w)).stdout).to.equal(`${first.stdout}15`);
  });

  it('lose one to undo, and keep the others', async () => {
    const w = rig.workspace({ gone: '' });
    const first = await rig.done('rm gone; mkdir d; touch d/a d/b', w);
    await rig.done('rm d/a; touch d/c', w);
    first.state = 'undone';
    expect((await rig.done(`${LIST}; ls d`, w)).stdout).to.equal('./d ./d/c ./gone\nc\n');
  });

  it('hold .git and read-only folders, but no special file or setuid bit', async () => {
    const w = rig.workspace();
    await rig.done('mkdir .git ro; touch .git/HEAD ro/a run; chmod 555 ro; chmod 6755 run; mkfifo pipe', w);
    expect((await rig.done(`${LIST}; stat -c %a ro run`, w)).stdout).to.equal(
      './.git ./.git/HEAD ./ro ./ro/a ./run\n555\n755\n',
    );
  });

  it('are pruned unless a done or live task needs them', async () => {
    const w = rig.workspace();
    const kept = await rig.done('echo a > a; echo x > ~/cache', w);
    const undone = await rig.done('echo b > b', w);
    const failed = await rig.run('mkdir -p ro/x; chmod 500 ro; head -c 100000 /dev/zero > big; exit 1', w);
    const plain = await rig.done('true');
    const live = await rig.start('read _; cat a b', w);
    undone.state = 'undone';
    const pruned = await rig.files.prune({ unkept: true });
    expect(pruned.tasks).to.have.members([failed.id, plain.id]);
    expect(pruned.bytes).to.be.above(100000);
    live.worker.stdin.end('\n');
    expect((await live.finish()).stdout).to.equal('a\nb\n');
    expect((await rig.files.prune()).tasks).to.deep.equal([undone.id]);
    expect(fs.readdirSync(rig.home.tasks)).to.have.members([kept.id, live.task.id]);
    expect((await rig.done('cat *', w)).stdout).to.equal('a\n');
  });
});

describeAsRoot('layers', () => {
  it('open in the other mode', async () => {
    const rig = new Rig(true);
    try {
      const w = rig.workspace({ a: '', b: '', log: '' });
      await rig.done('rm a; echo 1 >> log', w);
      rig.boot(false);
      await rig.done('rm b; echo 2 >> log', w);
      rig.boot(true);
      expect((await rig.done('echo 3 >> log; ls; cat log', w)).stdout).to.equal('log\n1\n2\n3\n');
    } finally {
      await rig.close();
    }
  });
});
