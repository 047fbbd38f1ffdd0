import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { describeBothWays, Rig, snapshot } from '../sandbox/rig.ts';

const START = { 'a/a/a': '1\n', 'a/b': '2\n', 'b/a/b': '3\n', c: '4\n' };
const SHOW = `find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs -r cat`;

const path = fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 1, maxLength: 3 }).map((names) => names.join('/'));
const edit = fc.oneof(
  fc.tuple(path, fc.nat(9)).map(([to, n]) => `echo ${n} >> ${to}`),
  fc.tuple(path, path).map(([from, to]) => `mv -T ${from} ${to}`),
  // How far a copy into itself gets depends on the order of the names.
  fc
    .tuple(path, path)
    .filter(([from, to]) => from[0] !== to[0])
    .map(([from, to]) => `cp -rT ${from} ${to}`),
  fc
    .tuple(fc.constantFrom('rm -r', 'mkdir -p', 'chmod 755', 'ln -sT /nowhere/x'), path)
    .map((words) => words.join(' ')),
);
/** Many edits make no sense where they land, and fail alike wherever they run. */
const script = fc
  .array(edit, { minLength: 4, maxLength: 14 })
  .map((edits) => `set +e; umask 022\n${edits.join('\n')}\ntrue`);

const directly = (text, cwd) => String(execFileSync('sh', ['-c', text], { cwd, stdio: ['ignore', 'pipe', 'ignore'] }));
/** What a patch can carry: no folders, and of the modes only the executable bit, which this leaves out. */
const contents = (folder) =>
  Object.entries(snapshot(folder)).flatMap(([name, held]) =>
    held.endsWith('folder') ? [] : `${name}${held.slice(3)}`,
  );

export const describeTasksEdits = (rounds) =>
  describeBothWays('random edits', (isolated) => {
    const withRig = (test) => async (scripts) => {
      const rig = new Rig(isolated);
      await test(rig, scripts, rig.folder(START, 'direct')).finally(() => rig.close());
    };

    it('in layers add up to the same edits made directly', () =>
      fc.assert(
        fc.asyncProperty(
          fc.tuple(script, script, script),
          withRig(async (rig, scripts, direct) => {
            const w = rig.workspace(START);
            for (const text of scripts) {
              await rig.done(text, w);
              directly(text, direct);
            }
            expect((await rig.done(SHOW, w)).stdout).to.equal(directly(SHOW, direct));
            expect(snapshot(join(rig.home.workspaces, 'w'))).to.deep.equal(snapshot(rig.folder(START)));
          }),
        ),
        rounds,
      ));

    it('are kept, patched and reverted exactly', () =>
      fc.assert(
        fc.asyncProperty(
          script,
          withRig(async (rig, text, direct) => {
            const [folder, patched] = [rig.folder(START), rig.folder(START, 'patched')];
            const before = snapshot(folder);
            const task = await rig.done(text, { folder });
            directly(text, direct);
            const input = Buffer.from(await rig.show(task), 'latin1');
            if (input.includes('diff --git')) execFileSync('git', ['apply'], { cwd: patched, input });
            expect(contents(patched)).to.have.members(contents(direct));
            await rig.files.keep(task);
            expect(snapshot(folder)).to.deep.equal(snapshot(direct));
            await rig.files.revert(task);
            expect(snapshot(folder)).to.deep.equal(before);
          }),
        ),
        rounds,
      ));
  });
