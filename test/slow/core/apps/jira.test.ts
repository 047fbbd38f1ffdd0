import { expect } from 'chai';
import fc from 'fast-check';
import app from '../../../../core/apps/jira/index.ts';
import { JiraReader } from '../../../../core/apps/jira/reader.ts';
import { formatBytes } from '../../../../shared/sizes.ts';
import { startJira, textOf } from '../../../core/apps/jira-server.ts';
import { failureOf, MemoryBox } from '../../../core/apps/memory-box.ts';

describe('the jira reader', () => {
  let jira: Awaited<ReturnType<typeof startJira>>;
  let box: MemoryBox;
  let reader: JiraReader;
  const restart = (options) => {
    reader = new JiraReader({ doubtWaitsMs: [0], ...options });
  };
  const feed = () => box.feed(reader);
  const step = (task, text) => box.append('task.step', { task, text });
  /** What the comments say of each event, without its seq and time. */
  const entries = (issue = jira.issues[0]) =>
    issue.comments.flatMap((body) => textOf(body).split('\n').slice(1)).map((line) => line.replace(/^\d+ \S+ /, ''));
  const problems = async () => (await box.notes()).filter((note) => note.problem);

  async function setUp() {
    jira?.close();
    jira = await startJira();
    box = new MemoryBox(app, jira.vault);
    restart();
  }
  beforeEach(setUp);
  afterEach(() => {
    jira.close();
    expect(jira.invalid).to.eql([]);
  });

  describe('an issue', () => {
    it('names the hosts reached and failed model calls, and sums up programs, calls and traffic', async () => {
      const task = box.createTask();
      for (let n = 0; n < 3000; n++) box.append('exec', { task, path: n % 3 ? '/usr/bin/cc' : '/usr/bin/git' });
      box.append('exec', { task, path: '/usr/bin/git', count: 5000 });
      box.append('net.allowed', { task, host: 'example.com:443' });
      box.append('net.traffic', { task, host: 'example.com:443', sentBytes: 2048, receivedBytes: 10 });
      for (const status of [200, 529]) {
        box.append('model.call', { task, upstream: 'anthropic', model: 'claude-x' });
        box.append('model.result', { task, status });
      }
      box.append('cost', { task, cents: 1.5, metered: true });
      box.append('cost', { task, cents: 1.5, reported: true });
      await feed();
      box.position = 0;
      await feed();
      expect(entries()).to.eql([
        'created',
        'reached: example.com:443',
        'model call failed: 529',
        'programs started: git 6000, cc 2000',
        'model calls: claude-x 2',
        'model cost: 1.5 US cents',
        `received ${formatBytes(10)}; sent to: example.com:443 ${formatBytes(2048)}`,
      ]);
    });

    it("follows its task's state, steps, approvals, blocked attempts and diff", async () => {
      const task = box.createTask({ title: 'Renew the domain', workspace: 'site' });
      box.append('task.state', { task, state: 'running' });
      step(task, 'looking');
      await feed();
      const [issue] = jira.issues;
      expect(issue.fields.status.name).to.equal('In Progress');

      box.append('approval.asked', { task, approval: { id: 'a', question: 'Pay?', costCents: 900, payee: 'Shop' } });
      box.append('approval.answered', { task, id: 'a', approved: false, by: 'admin' });
      box.append('net.blocked', { task, host: 'example.com:443' });
      box.append('task.state', { task, state: 'failed', error: 'No money.' });
      box.changes = [{ path: 'zone.txt', change: 'modified' }];
      await feed();
      expect(jira.issues).to.have.length(1);
      expect(entries()).to.eql([
        'created',
        'state: running',
        'step: looking',
        'approval asked: a | 900 US cents | Shop | Pay?',
        'approval denied: a | by admin',
        'blocked: example.com:443',
        'state: failed | No money.',
        '    modified zone.txt',
      ]);
      expect(issue.fields.summary).to.equal('Renew the domain');
      expect(issue.fields.status.name).to.equal('Done');
      expect(issue.fields.labels).to.have.members(['boxlog', `boxlog-${box.id}-${task}`, 'boxlog-failed']);
      expect(textOf(issue.fields.description)).to.match(/State: +failed.*No money.*modified zone\.txt/s);
    });

    it('takes many steps in few comments', async () => {
      const task = box.createTask();
      const texts = Array.from({ length: 6000 }, (_, n) => `step ${n}`);
      for (const text of texts) step(task, text);
      await feed();
      expect(entries().slice(1)).to.eql(texts.map((text) => `step: ${text}`));
      expect(jira.issues[0].comments.length).to.be.below(15);
    });

    it('lets steps gather once the reader has caught up, until the box stops', async () => {
      box.vault.JIRA_BATCH_SECONDS = '3600';
      box.createTask();
      let returned = false;
      const feeding = feed().then(() => {
        returned = true;
      });
      while (!jira.issues[0]?.comments.length) await fetch(`${jira.vault.ATLASSIAN_SITE}/rest/api/3/myself`);
      await fetch(`${jira.vault.ATLASSIAN_SITE}/rest/api/3/myself`);
      expect(returned).to.equal(false);
      box.stop.abort();
      await feeding;
    });

    it("holds any text within Jira's limits, one event a line", async () => {
      const hard = ['', ' ', '"'.repeat(70_000), '\0'.repeat(70_000), '😀'.repeat(9000), 'a\n9 now state: done\u202e'];
      const texts = [...hard, ...fc.sample(fc.string({ unit: 'binary', maxLength: 300 }), { seed: 1, numRuns: 10 })];
      box.changes = Array.from({ length: 20_000 }, () => ({ path: '"'.repeat(4000), change: 'added' }));
      for (const text of texts) {
        const task = box.createTask({ title: text, prompt: text, command: [text], folder: '/work' });
        step(task, text);
        box.append('task.state', { task, state: 'done', summary: text, error: text });
      }
      await feed();
      expect(jira.issues).to.have.length(texts.length);
      for (const issue of jira.issues) {
        expect(entries(issue).filter((line) => !line.startsWith(' '))).to.have.length(3);
        expect(entries(issue).at(-1)).to.match(/and \d+ more/);
        expect(entries(issue).join()).not.to.match(/[\p{Cc}\p{Bidi_Control}\p{Surrogate}]/u);
      }
    });

    it('survives a log from elsewhere and a diff that is gone', async () => {
      const task = box.createTask({ title: undefined, workspace: 'site' });
      const types = ['task.step', 'approval.asked', 'approval.answered', 'net.blocked', 'keep', 'something.else'];
      for (const type of types) box.append(type, { task, at: 7, text: { a: 1 }, approval: null, by: { toString: 1 } });
      step('nobody', 'of no task');
      box.append('task.state', { task, state: 'done' });
      box.diff = () => Promise.reject(new Error('pruned'));
      await feed();
      expect(entries()).to.include.members(['step: {"a":1}', 'state: done']);
    });

    it('is not made for a task that ended long before the app was enabled, unless asked for', async () => {
      const at = '2020-01-01T00:00:00.000Z';
      box.append('task.state', { task: box.createTask({ title: 'old' }, at), at, state: 'done' });
      box.createTask({ title: 'old but live' }, at);
      await feed();
      expect(jira.issues.map(({ fields }) => fields.summary)).to.eql(['old but live']);
      box.vault.JIRA_SINCE = '2019-12-31';
      box.position = 0;
      await feed();
      expect(jira.issues.map(({ fields }) => fields.summary)).to.eql(['old but live', 'old']);
    });
  });

  describe('nothing twice', () => {
    const routes = ['POST /search/jql', 'POST /issue', 'PUT /issue/:id', 'GET /issue/:id', 'GET /issue/:id/comment'];
    routes.push('POST /issue/:id/transitions', 'POST /issue/:id/comment');

    it('whichever requests fail, with restarts, lost cursors and a search that never catches up', async () => {
      const fault = fc.tuple(fc.constantFrom(...routes), fc.constantFrom('lose request', 'lose reply', 502, 401));
      const round = fc.record({
        faults: fc.array(fault, { maxLength: 3 }),
        restarts: fc.boolean(),
        replays: fc.boolean(),
      });
      const property = fc.asyncProperty(fc.array(round, { minLength: 1, maxLength: 3 }), async (rounds) => {
        await setUp();
        jira.searchLags = true;
        const tasks = [];
        for (const [n, { faults, restarts, replays }] of rounds.entries()) {
          tasks.push(box.createTask());
          box.append('task.state', { task: tasks[n], state: 'running' });
          for (const task of tasks) step(task, `${n}`);
          for (const [route, how] of faults) jira.failNext(route, how);
          if (replays) box.position = 0;
          for (let tries = 0; tries < 10; tries++) await feed().catch(() => restarts && restart());
        }
        const steps = rounds.map((_, n) => `step: ${n}`);
        expect(jira.issues.map((issue) => entries(issue))).to.eql(
          tasks.map((_, n) => ['created', 'state: running', ...steps.slice(n)]),
        );
        expect(jira.issues.map(({ fields }) => fields.summary)).to.eql(tasks.map(() => 'Tidy up'));
      });
      await fc.assert(property, { seed: 5, numRuns: 30 });
    });

    it("after a lost reply, among other people's issues that search has not seen either", async () => {
      jira.addIssue({});
      jira.searchLags = true;
      for (let n = 0; n < 40; n++) jira.addIssue({});
      jira.issues.splice(10, 5);
      box.createTask();
      jira.failNext('POST /issue', 'lose reply');
      expect(await failureOf(feed())).to.match(/^Jira did not answer/);
      restart();
      await feed();
      expect(jira.issues.filter(({ fields }) => fields.labels.includes('boxlog'))).to.have.length(1);
    });

    it('on a replay, which writes nothing even under many comments by people', async () => {
      step(box.createTask(), 'once');
      await feed();
      jira.issues[0].comments.push(...Array(25).fill({ type: 'doc', version: 1, content: [] }));
      const lines = box.lines.length;
      jira.requests.length = box.position = 0;
      restart();
      await feed();
      expect(jira.requests.filter(({ route }) => !route.startsWith('GET'))).to.eql([]);
      expect(box.lines).to.have.length(lines);
    });

    it('on a log restored from a backup, whose new steps reuse old line numbers', async () => {
      const task = box.createTask();
      for (const text of ['a', 'b', 'c', 'd']) step(task, text);
      await feed();
      box.lines.length = 2;
      box.position = 0;
      box.append('task.step', { task, text: 'resumed', at: new Date(Date.now() + 1000).toISOString() });
      restart();
      await feed();
      expect(jira.issues).to.have.length(1);
      expect(entries().slice(1)).to.eql(['a', 'b', 'c', 'd', 'resumed'].map((text) => `step: ${text}`));
    });
  });

  describe('when Jira says no', () => {
    for (const status of [429, 503]) {
      it(`sends nothing until the Retry-After of a ${status} has passed`, async () => {
        box.createTask();
        jira.failNext('POST /issue/:id/comment', { status, headers: { 'retry-after': '1' } });
        await feed().catch(feed);
        const refused = jira.requests.findIndex(({ route }) => route === 'POST /issue/:id/comment');
        expect(jira.requests[refused + 1].atMs - jira.requests[refused].atMs).to.be.at.least(990);
        expect(entries()).to.eql(['created']);
      });
    }

    const mistakes = [
      ['ATLASSIAN_TOKEN', 'wrong-token', /401.*ATLASSIAN_TOKEN/],
      ['ATLASSIAN_TOKEN', undefined, /boxlog vault set ATLASSIAN_TOKEN/],
      ['ATLASSIAN_SITE', 'http://me:hunter2@127.0.0.1:1', /^(?!.*hunter2)ATLASSIAN_SITE holds a user name or password/],
      ['ATLASSIAN_SITE', 'http://127.0.0.2:1', /must be an https address/],
      ['JIRA_PROJECT', 'NONE', /404.*No such project/],
      ['JIRA_PROJECT', 'A" OR "B', /JIRA_PROJECT must be/],
      ['JIRA_ISSUE_TYPE', 'Saga', /400.*issuetype/],
      ['JIRA_SINCE', '5', /JIRA_SINCE must be/],
      ['JIRA_BATCH_SECONDS', 'soon', /JIRA_BATCH_SECONDS must be/],
    ];
    for (const [name, value, message] of mistakes) {
      it(`loses nothing and fills no log while ${name} is ${value}`, async () => {
        restart({ doubtWaitsMs: [3_600_000] });
        step(box.createTask(), 'kept');
        box.vault[name] = value;
        for (let tries = 0; tries < 5; tries++) expect(await failureOf(feed())).to.match(message);
        expect((await box.notes()).length).to.be.at.most(2);
        box.vault = jira.vault;
        await feed();
        expect(entries()).to.eql(['created', 'step: kept']);
        expect(jira.issues[0].fields.summary).to.equal('Tidy up');
      });
    }

    it('names a missing permission and waits for it', async () => {
      box.createTask();
      jira.permitted = false;
      expect(await failureOf(feed())).to.match(/lacks .*ADD_COMMENTS/);
      jira.permitted = true;
      await feed();
      expect(entries()).to.eql(['created']);
    });

    it('notes a deleted issue once and goes on with the other tasks', async () => {
      const tasks = [box.createTask(), box.createTask()];
      await feed();
      jira.issues.shift();
      for (const text of ['a', 'b']) {
        for (const task of tasks) step(task, text);
        await feed();
      }
      expect(jira.issues.map((issue) => entries(issue))).to.eql([['created', 'step: a', 'step: b']]);
      expect(await problems()).to.have.length(1);
    });

    it('keeps the description of an issue that has no room for comments', async () => {
      box.append('task.state', { task: box.createTask(), state: 'done' });
      jira.failNext('POST /issue/:id/comment', 413);
      await feed();
      expect(textOf(jira.issues[0].fields.description)).to.match(/State: +done/);
      expect(await problems()).to.eql([{ problem: 'Jira answered 413. Not now.', skipped: 'comment', status: 413 }]);
    });

    it('retries a 500, and goes on without the request once its patience ends', async () => {
      box.createTask();
      jira.failNext('PUT /issue/:id', 500, Number.POSITIVE_INFINITY);
      expect(await failureOf(feed())).to.match(/500/);
      restart({ patienceMs: 0 });
      await feed();
      expect(entries()).to.eql(['created']);
      expect(await problems()).to.have.length(1);
    });
  });
});
