import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { folders, ok, until } from '../support.ts';
import { usePortal } from './portal-rig.ts';

const GIT = 'git -c user.name=Test -c user.email=test@example.com';

describe("a task's changes in the portal", () => {
  const rig = usePortal({ shared: true });
  const { open, click, see } = rig;
  const makeFolder = folders();
  const file = (path) => rig.page.locator('.file', { has: rig.page.getByText(path, { exact: true }) });

  /** Runs `script` as a task on a new folder that `setUp` has filled, and opens its changes. */
  async function changesOf(script, setUp = 'true') {
    const folder = makeFolder();
    execFileSync('sh', ['-c', setUp], { cwd: folder });
    const task = await rig.box.spawn({ folder, command: ['sh', '-c', script] });
    if ((await task.ended()).state === 'done') await task.waitForEvent({ type: 'keep' });
    await open(`/tasks/${task.id}?tab=changes`);
    return { task, folder, read: (name) => readFileSync(join(folder, name), 'utf8') };
  }

  async function keep(button) {
    await click(button);
    await click('Keep the changes');
    await rig.page.getByRole('dialog').waitFor({ state: 'detached' });
  }

  it('shows a diff, keeps it and undoes it', async () => {
    const { task, folder, read } = await changesOf("echo '<b>hello</b>' > notes.txt");
    await see('+<b>hello</b>');
    await keep('Keep');
    await see(/^Kept by /);
    expect(read('notes.txt')).to.equal('<b>hello</b>\n');
    await click('Undo');
    await click('Undo the task');
    await see('The task was undone');
    expect(existsSync(join(folder, 'notes.txt'))).to.equal(false);
    expect((await task.now()).state).to.equal('undone');
  });

  it("shows names as they are and a patch's notes, and keeps a failed task's work", async () => {
    const { read } = await changesOf("umask 077; echo x > 'clé €'; exit 1");
    await file('clé €').getByText('new file, mode 600: "clé €"').waitFor();
    await keep('Keep');
    expect(read('clé €')).to.equal('x\n');
  });

  it('shows and keeps a file whose name is not UTF-8, which cannot hide behind one that reads alike', async () => {
    const { folder } = await changesOf(`echo hidden > "$(printf 'n\\377')"; echo decoy > n\ufffd; echo x > other`);
    await see('+hidden');
    await see('+decoy');
    await rig.page.getByLabel('Choose n\ufffd').first().check();
    await keep('Keep 1 chosen');
    expect(readdirSync(folder, 'latin1').sort()).to.eql(['n\xef\xbf\xbd', 'n\xff']);
  });

  it('loads each file on its own, so that a large one hides no other', async () => {
    await changesOf("seq 300000 > a-large; head -c 9000 /dev/zero > b-binary; echo 'the last' > c-small");
    await file('a-large').getByRole('button', { name: 'Show 2,000 more lines' }).waitFor();
    await file('c-small').scrollIntoViewIfNeeded();
    await see('+the last');
    await file('b-binary')
      .getByText(/^Binary/)
      .waitFor();
  });

  it('folds an ignored folder, lists it in parts, and names the commits', async () => {
    const script = `mkdir build; cd build; touch $(seq 250); cd ..; echo a > a; git add a
      ${GIT} commit -qm 'Add a'; ${GIT} commit --allow-empty -qm 'Say so'`;
    await changesOf(script, `git init -q; echo build/ > .gitignore; git add .; ${GIT} commit -qm First`);
    await see('251 files changed');
    expect(await rig.page.getByRole('list', { name: 'Commits' }).innerText()).to.match(/2 commits\s+Say so.*Add a/s);
    expect(await rig.page.locator('.file').count()).to.equal(2);
    await rig.page.getByRole('button', { name: '250 files build/' }).click();
    await click('List more');
    await until('all of them', async () => (await rig.page.locator('.file').count()) === 252);
  });

  it('marks a conflict for as long as it lasts, keeps chosen files, and merges the rest', async () => {
    const { page } = rig;
    const { folder, read } = await changesOf('echo task >> both; echo new > other', 'seq 9 > both');
    writeFileSync(join(folder, 'both'), `mine\n${read('both')}`);
    await keep('Keep');
    await page.reload();
    await see('1 file changed in the folder too: both');
    await file('both').getByText('conflict').waitFor();
    expect(await rig.seriousFindings()).to.eql([]);

    await page.getByLabel('Choose other').check();
    await keep('Keep 1 chosen');
    await file('other').getByText('kept').waitFor();
    await see(/^Partly kept by /);
    expect(await file('both').locator('.heading').innerText()).to.include('conflict');
    expect([read('other'), read('both').includes('task')]).to.eql(['new\n', false]);

    await click('Keep the rest');
    await page.getByLabel('Merge the files').check();
    await click('Keep the changes');
    await file('both').getByText('kept').waitFor();
    expect(await file('both').locator('.heading').innerText()).not.to.include('conflict');
    expect(read('both')).to.match(/^mine\n[\s\S]*task\n$/);
  });

  it('never says "No changes" of a task that was undone while it ran', async () => {
    const task = await rig.box.spawn({ folder: makeFolder(), command: ['sh', '-c', 'echo x > x; echo up; sleep 600'] });
    await until('its output', () => task.output());
    await open(`/tasks/${task.id}?tab=changes`);
    await see('1 file changed');
    ok(await rig.box.api('POST', `/api/tasks/${task.id}/undo`));
    await see(/The task was undone|has no copy of it/);
    expect(await rig.page.locator('main').innerText()).not.to.include('No changes');
  });

  it('says that the files were pruned, names what the log has, and does not ask again', async () => {
    const { box, page } = rig;
    const { task } = await changesOf('echo printed; echo x > gone.txt');
    await see('+x');
    ok(await box.api('POST', '/api/prune', { unkept: true }));
    await page.reload();
    await see('were pruned');
    await page.getByRole('list', { name: 'Changes on record' }).getByText('gone.txt').waitFor();
    const asked = [];
    page.on('request', (request) => asked.push(new URL(request.url()).pathname));
    await until('four beats', () => asked.filter((path) => path === '/api/status').length >= 4, 60_000);
    expect(asked.filter((path) => /files|changes|patch/.test(path))).to.eql([]);
    await rig.go(`/tasks/${task.id}?tab=output`);
    await page.locator('.output').getByText('were pruned').waitFor();
  });
});
