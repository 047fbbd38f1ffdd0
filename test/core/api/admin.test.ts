import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { postChunks } from '../../broker/raw.ts';
import { expectRefusal, freePort, logText, needsProgram, ok, readLog, sharedBox, until } from '../../support.ts';

describe('the admin API', () => {
  let port: number;
  const box = sharedBox(async () => {
    port = await freePort();
    return { env: { BOX_PORT: String(port) }, vault: { A_KEY: 'a-secret-value' } };
  });

  it('fills in every default of a spec', async () => {
    const task = ok(await box.api('POST', '/api/tasks', { title: 'a' }));
    expect(task.id).to.match(/^t[a-z0-9]{10}$/);
    const spec = { prompt: '', worker: 'external', env: {}, resume: true, tools: [], budgetCents: 100, source: 'api' };
    expect(task).to.deep.include({ ...spec, state: 'running', user: `box-${task.id}`, layers: [], costCents: 0 });
    expect(task).to.include.keys('socket', 'brokerPid', 'usage', 'createdAt', 'updatedAt');
    expect((await box.events({ task: task.id }))[0].spec).to.deep.include(spec);
  });

  it('refuses a bad spec by its field, and writes nothing', async () => {
    const before = logText(box);
    const BAD = [
      [{ title: undefined }, 'title'],
      [{ budget: 5 }, 'budget'],
      [{ quota: { bytes: 5 } }, 'bytes'],
      [{ quota: { totalBytes: 0.5 } }, 'quota.totalBytes'],
      [{ worker: 'other' }, 'worker'],
      [{ worker: 'command' }, 'command'],
      [{ command: 'ls' }, 'command'],
      [{ command: [] }, 'command'],
      [{ command: ['a\0'] }, 'command'],
      [{ command: ['true'], uid: 5 }, 'uid'],
      [{ env: { A: 1 } }, 'env'],
      [{ budgetCents: -1 }, 'budgetCents'],
      [{ timeoutSeconds: 0 }, 'timeoutSeconds'],
      [{ tools: 'a' }, 'tools'],
    ];
    for (const [fields, name] of BAD) {
      expectRefusal(await box.api('POST', '/api/tasks', { title: 'a', ...fields }), 400, new RegExp(name));
    }
    expect(logText(box)).to.equal(before);
  });

  it('refuses bad bodies, queries and paths, and writes nothing', async () => {
    const { id } = await box.spawn();
    const before = logText(box);
    for (const path of ['tasks', `tasks/${id}/finish`, `tasks/${id}/quota`, 'notes', 'approvals/a', 'apps/example']) {
      for (const body of ['', '{', 'null', '[]', '{}', '['.repeat(1e5)])
        expectRefusal(await box.api('POST', `/api/${path}`, body), 400);
    }
    expectRefusal(await box.api('POST', '/api/notes', 'x'.repeat(5e6)), 413);
    expectRefusal(await postChunks(join(box.home, 'api.sock'), '/api/notes', Array(50).fill('x'.repeat(1e5))), 413);
    for (const path of [
      'log?after=-1',
      'log?limit=x',
      'log?task=a&task=b',
      'log/stream?after=1.5',
      'tasks?state=x',
      'tasks/%zz',
    ]) {
      expectRefusal(await box.api('GET', `/api/${path}`), 400);
    }
    for (const path of ['tasks/tnothing000', 'tasks/__proto__', 'nothing'])
      expectRefusal(await box.api('GET', `/api/${path}`), 404);
    expectRefusal(await box.api('POST', '/api/tasks/tnothing000/finish', { ok: true }), 404);
    expect(logText(box)).to.equal(before);
  });

  it('finishes a task once, with a short error, and lists by state', async () => {
    const [first, second] = [await box.spawn(), await box.spawn()];
    await second.finish({ ok: false, error: 'x'.repeat(1000) });
    const finish = () => box.api('POST', `/api/tasks/${first.id}/finish`, { ok: false, summary: 'sum' });
    const [won, lost] = (await Promise.all([finish(), finish()])).sort((a, b) => a.status - b.status);
    expect(ok(won))
      .to.include({ state: 'failed', summary: 'sum' })
      .and.not.have.any.keys('socket', 'brokerPid', 'usage');
    expectRefusal(lost, 409);
    expectRefusal(await box.api('POST', `/api/tasks/${first.id}/quota`, { totalBytes: 5 }), 409);
    const failed = ok(await box.api('GET', '/api/tasks?state=failed'));
    expect(failed.map(({ id }) => id)).to.eql([first.id, second.id]);
    expect(failed[1].error).to.have.length(300);
  });

  it('stops the worker and the broker of a task that it finishes', async () => {
    const task = await box.spawn({ command: ['sh', '-c', 'boxlog step $$; exec sleep 600'] });
    const { text: workerPid } = await task.waitForEvent({ type: 'task.step' });
    const { brokerPid } = await task.now();
    expect(await task.finish()).to.include({ state: 'done' });
    expect([existsSync(`/proc/${workerPid}`), existsSync(task.socket)]).to.eql([false, false]);
    await until('the broker to go', () => !existsSync(`/proc/${brokerPid}`));
  });

  it('serves the log as it is stored, filtered', async () => {
    const task = await box.spawn();
    for (let n = 0; n < 3; n++) ok(await task.post('/step', '{"text":"a","data":9007199254740993}'));
    expect((await box.api('GET', '/api/log')).text).to.equal(`[${logText(box).trimEnd().replaceAll('\n', ',')}]`);
    const steps = readLog(box).slice(-3);
    const query = async (text) => ok(await box.api('GET', `/api/log?${text}`));
    expect(await query(`task=${task.id}&type=task.step&after=&limit=`)).to.eql(steps);
    expect(await query(`after=${steps[0].seq}&limit=1`)).to.eql([steps[1]]);
    for (const nothing of ['after=99999', 'limit=0', 'task=other', 'type=other'])
      expect(await query(nothing)).to.eql([]);
  });

  it("takes a note, but none on the core's tracks", async () => {
    const note = (fields) => box.api('POST', '/api/notes', { track: 'ops', data: { paused: true }, ...fields });
    expect(ok(await note({ text: 'a', seq: 1 }))).to.eql(readLog(box).at(-1));
    for (const track of ['vault', 'settings', 'apps', 'kill-switch', 'security'])
      expectRefusal(await note({ track }), 403);
    expectRefusal(await note({ task: 'tnothing000' }), 404);
  });

  it('closes its files to other users', async () => {
    const { socket } = await box.spawn();
    const modeOf = (path) => statSync(path).mode & 0o777;
    const files = ['log.jsonl', 'api.sock', 'vault.env', 'admin.token', 'metrics.token'].map((name) =>
      join(box.home, name),
    );
    for (const path of [...files, socket]) expect(modeOf(path), path).to.equal(0o600);
    for (const name of ['cursors', 'cache', 'apps', 'workspaces']) expect(modeOf(join(box.home, name))).to.equal(0o700);
  });

  describe('on TCP', () => {
    const token = (name) => readFileSync(join(box.home, `${name}.token`), 'utf8').trim();
    async function send(path, headers = {}, method = 'GET') {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, headers });
      expect(response.headers.has('set-cookie')).to.equal(false);
      return { status: response.status, text: await response.text() };
    }
    const bearer = (text) => ({ authorization: `Bearer ${text}` });

    it('wants the token in its header, on every route but health', async () => {
      const admin = token('admin');
      const wrong = [{}, bearer(''), bearer(admin.slice(1)), { authorization: admin }, { cookie: `token=${admin}` }];
      for (const path of [
        '/api/tasks',
        '/API/tasks/',
        `/api/log?token=${admin}`,
        '/api/log/stream',
        '/api/vault',
        '/metrics',
        '/api/x',
      ]) {
        for (const headers of wrong) expectRefusal(await send(path, headers), 401);
      }
      expectRefusal(await send('/api/pause', {}, 'POST'), 401);
      expect(JSON.parse((await send('/api/health')).text)).to.include({ ok: true, paused: false });
      for (const path of ['/api/tasks', '/metrics']) expect((await send(path, bearer(admin))).status).to.equal(200);
    });

    it("blames the caller, and prints nothing, when a portal's file cannot be sent as asked", async () => {
      for (const headers of [{ range: 'bytes=99999999-' }, { 'if-match': '"other"' }]) {
        const response = await fetch(`http://127.0.0.1:${port}/`, { headers });
        expect({ status: response.status, code: (await response.json()).code }).to.eql({
          status: 400,
          code: 'bad_request',
        });
      }
      expect(box.output).not.to.include('A request failed');
    });

    it('opens only /metrics to the metrics token', async () => {
      expect((await send('/metrics', bearer(token('metrics')))).text).to.include('boxlog_log_bytes');
      expectRefusal(await send('/api/log', bearer(token('metrics'))), 403);
    });
  });

  describe('metrics', () => {
    it("count what happened, with no label of a task's choosing", async () => {
      const task = await box.spawn({ title: 'chosen' });
      const before = await box.metrics();
      ok(await task.post('/report/call', { tool: 'chosen', input: 'a-secret-value a-secret-value', key: 'chosen' }));
      await task.post('/step', 'x'.repeat(70_000));
      const { usedBytes, totalBytes } = ok(await task.get('/quota'));
      const after = await box.metrics();
      const rise = (name) => after[name] - (before[name] ?? 0);
      expect(rise('boxlog_refused_total{code="too_large"}')).to.equal(1);
      expect(rise('boxlog_events_total{type="tool.call"}')).to.equal(1);
      expect(rise('boxlog_secrets_scrubbed_total')).to.equal(2);
      expect(rise('boxlog_append_seconds_count')).to.equal(1);
      expect(after).to.include({
        [`boxlog_task_quota_used_bytes{task="${task.id}"}`]: usedBytes,
        [`boxlog_task_quota_limit_bytes{task="${task.id}"}`]: totalBytes,
        'boxlog_tasks{state="running"}': ok(await box.api('GET', '/api/tasks?state=running')).length,
        boxlog_log_bytes: Buffer.byteLength(logText(box)),
        boxlog_broker_restarts_total: 0,
      });
      await task.finish();
      expect(Object.keys(await box.metrics()).join())
        .not.to.include(task.id)
        .and.not.include('chosen');
    });

    it('are clean under promtool', async function () {
      needsProgram(this, 'promtool');
      const input = (await box.api('GET', '/metrics')).text;
      expect(execFileSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).to.equal('');
    });
  });
});
