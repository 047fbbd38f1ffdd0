import { expect } from 'chai';
import { startBox } from '../../core/clients/testing/index.ts';
import { startJira, textOf } from '../core/apps/jira-server.ts';
import { until } from '../support.ts';

const WAIT_MS = 60_000;

describe('the jira app, with a token that has scopes', () => {
  let jira: Awaited<ReturnType<typeof startJira>>;
  before(async () => {
    jira = await startJira();
  });
  after(() => jira.close());

  it("is told of Atlassian's gateway, and there goes on with the issue that it began at the site", async () => {
    await using box = await startBox({ vault: jira.vault, apps: ['jira'] });
    const comments = () => jira.issues.flatMap((issue) => issue.comments.map(textOf)).join('\n');
    const task = await box.spawn();
    await task.post('/step', { text: 'with the old token' });
    await until('the first step', () => comments().includes('with the old token'), WAIT_MS);

    await box.cli(['vault', 'set', 'ATLASSIAN_TOKEN'], jira.scoped.ATLASSIAN_TOKEN);
    await box.restart();
    await task.post('/step', { text: 'with the new token' });
    await until('the hint', () => box.output.includes('https://api.atlassian.com/ex/jira/<cloud id>'), WAIT_MS);

    await box.cli(['vault', 'set', 'ATLASSIAN_SITE'], `${jira.scoped.ATLASSIAN_SITE}/`);
    await task.finish();
    await until('the last comment', () => comments().includes('state: done'), WAIT_MS);
    expect(jira.issues).to.have.length(1);
    expect(comments().match(/with the \w+ token/g)).to.eql(['with the old token', 'with the new token']);
    expect(jira.invalid).to.eql([]);
  });
});
