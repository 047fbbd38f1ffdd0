import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startBox, type TestBox, until } from '../../../core/clients/testing/index.ts';
import { startJira, textOf } from './jira-server.ts';

describe('the jira app in a box', () => {
  let jira: Awaited<ReturnType<typeof startJira>>;
  let box: TestBox;
  const comments = () => jira.issues.flatMap((issue) => issue.comments.map(textOf)).join('\n');
  const ended = () => until('the last comment', () => comments().includes('state: done'));

  beforeEach(async () => {
    jira = await startJira();
    box = await startBox({ vault: { ...jira.vault, DB_PASSWORD: 'never-in-jira' } });
    expect((await box.cli(['apps', 'enable', 'jira'])).code).to.equal(0);
  });
  afterEach(async () => {
    await box.close();
    jira.close();
    expect(jira.invalid).to.eql([]);
  });

  it("shows a real task's steps, approval and diff, and no secret", async () => {
    mkdirSync(join(box.home, 'workspaces/site'), { recursive: true });
    writeFileSync(join(box.home, 'workspaces/site/old.txt'), 'old');
    const script = ['say found never-in-jira', 'ask May I?', 'write new.txt hello', 'rm old.txt'];
    await box.fake(script, { title: 'Swap the files', workspace: 'site' });
    await box.approve();
    await ended();
    const [{ fields }] = jira.issues;
    expect(jira.issues).to.have.length(1);
    expect(comments()).to.match(/step: found \[a vault key\].*approval asked: .*May I\?.*approval given/s);
    expect(textOf(fields.description)).to.match(/State: +done.*added +new\.txt\n +deleted +old\.txt/s);
    expect(fields.status.name).to.equal('Done');
    expect(JSON.stringify(jira.issues)).not.to.include('never-in-jira');
  });

  it('repeats nothing after a lost reply, a crash and a lost cursor, while search lags', async () => {
    jira.searchLags = true;
    jira.failNext('POST /issue', 'lose reply');
    const task = await box.spawn();
    await until('the issue', () => jira.issues.length > 0);
    await box.crash();
    await box.start();
    await task.post('/step', { text: 'only once' });
    await until('the step', () => comments().includes('only once'));
    await box.crash();
    rmSync(join(box.home, 'cursors/jira'), { force: true });
    await box.start();
    await task.finish();
    await ended();
    expect(jira.issues).to.have.length(1);
    expect(comments().match(/created|only once/g)).to.eql(['created', 'only once']);
  });
});
