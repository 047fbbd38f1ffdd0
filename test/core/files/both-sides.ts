import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { folders, isRoot, ok, sharedBox } from '../../support.ts';
import { AUTHOR, repository, sh } from './git.ts';

// Both sides only ever add numbered lines, so a version is lost exactly when its line is nowhere.
export const describeBothSides = (rounds) =>
  describe('random edits by the task and its owner, with git and kills', () => {
    const box = sharedBox({ isolated: isRoot });
    const newFolder = folders();
    /** They make a keep last long enough to be interrupted. */
    const MANY = Array.from({ length: 30 }, (_, n) => `many/${n}`);
    const FILES = {
      '.gitignore': 'deps/\n',
      ...Object.fromEntries(['a', 'd/b', 'z', 'deps/c', ...MANY].map((name) => [name, '1\n2\n3\n'])),
    };

    const file = fc.constantFrom('a', 'd/b', 'z', 'new', 'deps/c');
    const GIT = [
      'git add -A; git commit -qm work',
      'git stash -qu',
      'git checkout -qb side',
      'git checkout -q main',
      'git gc -q',
    ];
    const act = fc.oneof(
      {
        weight: 2,
        arbitrary: fc.tuple(fc.constantFrom('echo LINE >>', 'sed -i 1iLINE'), file).map((words) => words.join(' ')),
      },
      { weight: 1, arbitrary: fc.constantFrom(...GIT, 'touch a') },
    );
    const acts = (maxLength) => fc.array(act, { maxLength, size: 'max' });
    /** How the core is ended, and after how many changes to the folder. */
    const ending = fc.option(fc.tuple(fc.constantFrom('crash', 'crash', 'stop'), fc.nat(70)), { freq: 2 });
    const story = fc.record({
      before: acts(3),
      task: acts(7),
      during: acts(2),
      after: acts(1),
      isRunKilled: fc.constantFrom(false, false, true),
      ...Object.fromEntries(
        ['keep', 'undo'].map((name) => [
          name,
          fc.record({ ending, saves: fc.option(fc.tuple(fc.constantFrom('a', 'z', 'many/9'), fc.nat(70))) }),
        ]),
      ),
    });

    it('lose no version that either wrote', () =>
      fc.assert(
        fc.asyncProperty(story, async (told) => {
          const folder = repository(newFolder(), FILES);
          const written = { owner: [], task: [] };
          let count = 0;
          /** A script that prints each line once it has written it. */
          const scriptOf = (list, side) =>
            list
              .map((text) => {
                const line = `${side}-${count++}-`;
                return `{ ${text.replace('LINE', line)}; } >/dev/null 2>&1${text.includes('LINE') ? ` && echo ${line}` : ''} || true`;
              })
              .join('\n');
          const linesIn = (text) => text.match(/(owner|task)-\d+-/g) ?? [];
          const owner = (list) => written.owner.push(...linesIn(sh(folder, `:\n${scriptOf(list, 'owner')}`)));
          const inFolderOrRef = () =>
            linesIn(sh(folder, 'grep -rh --exclude-dir=.git "" .; git log -m -p --all $(git stash list --format=%H)'));

          owner(told.before);
          const script = `{ :\n${scriptOf(told.task, 'task')}\nfor f in many/*; do sed -i 1imore $f; done; } > ~/written; boxlog step "wrote $(cat ~/written)"`;
          const task = await box.spawn({
            folder,
            git: AUTHOR,
            resume: false,
            command: ['sh', '-c', script + (told.isRunKilled ? '; sleep 600' : '')],
          });
          const path = (name) => `/api/tasks/${task.id}/${name}`;
          owner(told.during);
          written.task = linesIn((await task.waitForEvent({ type: 'task.step' })).text);
          if (told.isRunKilled) await box.crash().then(() => box.start());
          await task.ended();
          owner(told.after);

          /** Asks for a keep or an undo, during which the owner may save a file and the core may be ended. */
          async function interrupted(name, body, { ending, saves }) {
            let [seen, ended] = [0, undefined];
            const watchers = ['', 'many'].map((below) =>
              fs.watch(join(folder, below), () => {
                if (seen === saves?.[1])
                  fs.appendFileSync(
                    join(folder, saves[0]),
                    `${written.owner[written.owner.push(`owner-${count++}-`) - 1]}\n`,
                  );
                if (seen++ === ending?.[1]) ended = box[ending[0]]();
              }),
            );
            await box.api('POST', path(name), body).catch(() => {});
            for (const watcher of watchers) watcher.close();
            if (ended) await ended.then(() => box.start());
            const others = MANY.filter((name) => name !== 'many/9');
            const changed = others.filter((name) => fs.readFileSync(join(folder, name), 'utf8').startsWith('more'));
            const isKept = (await task.now()).keep === 'kept';
            expect(changed.length, `files changed after the ${name}`).to.equal(isKept ? others.length : 0);
            expect(inFolderOrRef(), "the owner's").to.include.members(written.owner);
            expect(sh(folder, 'find . -name ".boxlog-*"; git fsck --no-dangling')).to.equal('');
            return isKept;
          }

          if (!(await interrupted('keep', { merge: true }, told.keep))) {
            // What the task committed and then left is named by diff, and reaches a ref with any keep that succeeds.
            const patch = (await box.api('GET', path('patch'))).text;
            const names = ok(await box.api('GET', path('changes'))).branches.map(({ name }) => name);
            for (const name of names) expect(patch).to.include(name);
            if (names.length === 0) expect(linesIn(patch), "the task's").to.include.members(written.task);
            return;
          }
          expect(inFolderOrRef(), "the task's").to.include.members(written.task);
          await interrupted('undo', {}, told.undo);
        }),
        { ...rounds, endOnFailure: true },
      )).timeout(600_000);
  });
