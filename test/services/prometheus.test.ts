import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { cleanups, folders, freePort, sharedBox, until } from '../support.ts';

const WAIT_MS = 60_000;

/** Asserts that a checker succeeds, and gives all that it printed. */
function check(program: string, args: string[], input?: string): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, { input, encoding: 'utf8' });
  expect(status, error ? `Install Debian's prometheus and systemd: ${error.message}` : stdout + stderr).to.equal(0);
  return stdout + stderr;
}

describe('deploy/', () => {
  it('has a unit that systemd finds nothing to say about', () => {
    expect(check('systemd-analyze', ['verify', 'deploy/boxlog.service'])).not.to.include('boxlog');
  });

  it('has alert rules that pass their tests, each with a test and a section in the operations page', () => {
    check('promtool', ['check', 'rules', '--lint-fatal', 'deploy/boxlog.rules.yml']);
    check('promtool', ['test', 'rules', 'test/deploy/rules.test.yml']);
    for (const [, alert] of readFileSync('deploy/boxlog.rules.yml', 'utf8').matchAll(/alert: (\w+)/g)) {
      expect(readFileSync('test/deploy/rules.test.yml', 'utf8')).to.include(`alertname: ${alert}`);
      expect(readFileSync('docs/operations.md', 'utf8')).to.include(`### ${alert}`);
    }
  });
});

describe('a real Prometheus, with the example configuration', () => {
  const makeFolder = folders();
  const defer = cleanups(after);
  let boxPort: number;
  let address: string;
  let taskId: string;

  const box = sharedBox(async () => {
    const app = join(makeFolder(), 'stuck.mjs');
    const source = `export default { name: 'stuck', logReaders: [{ name: 'stuck', read: () => new Promise(() => {}) }] };`;
    writeFileSync(app, source, { mode: 0o644 });
    boxPort = await freePort();
    return { apps: [app], env: { BOX_PORT: String(boxPort) } };
  });

  async function api(path: string, parameters = {}) {
    const reply = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    expect(reply.status, reply.error).to.equal('success');
    return reply.data;
  }

  const samplesOf = (query: string) =>
    until(`a sample of ${query}`, () => api('query', { query }).then(({ result }) => result[0] && result), WAIT_MS);

  async function expectKnownMetrics(query: string): Promise<void> {
    const names = query.match(/\b(?:boxlog_\w+|process_\w+|up)\b/g);
    expect(names, query).not.to.equal(null);
    expect(await api('label/__name__/values')).to.include.members(names);
  }

  before(async () => {
    const task = await box.spawn({ quota: { totalBytes: 10_000 } });
    taskId = task.id;
    await task.post('/step', { text: 'x'.repeat(8500) });

    const folder = makeFolder();
    const example = readFileSync('deploy/prometheus.yml', 'utf8');
    const config = example.replace(':7700', `:${boxPort}`).replace('15s', '1s');
    writeFileSync(join(folder, 'prometheus.yml'), `global: { evaluation_interval: 1s }\n${config}`);
    copyFileSync('deploy/boxlog.rules.yml', join(folder, 'boxlog.rules.yml'));
    copyFileSync(join(box.home, 'metrics.token'), join(folder, 'boxlog.token'));
    address = `127.0.0.1:${await freePort()}`;
    const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
    const server = spawn('prometheus', flags, { cwd: folder, stdio: 'ignore' });
    await once(server, 'spawn');
    const exited = once(server, 'exit');
    defer(() => server.kill() && exited);
    await samplesOf('up == 1');
    await task.post('/cost', { cents: 9000, what: 'a costly call', tokens: { input: 10 } });
    await task.post('/step', { text: 'x'.repeat(8500) });
  });

  it('gets metrics that promtool finds clean', async () => {
    expect(check('promtool', ['check', 'metrics'], (await box.api('GET', '/metrics')).text)).to.equal('');
  });

  it('fires for a task near its quota, for its refusal and for its cost, and notices a stuck reader', async () => {
    const firing = (alert: string) => samplesOf(`ALERTS{alertname="${alert}", alertstate="firing"}`);
    expect((await firing('BoxlogTaskNearQuota'))[0].metric.task).to.equal(taskId);
    expect((await firing('BoxlogRefusals'))[0].metric.code).to.equal('over_quota');
    expect((await firing('BoxlogSpendHigh'))[0].metric.job).to.equal('boxlog');
    expect((await samplesOf('ALERTS{alertname="BoxlogReaderLagging"}'))[0].metric.reader).to.include('stuck');
  });

  it('knows every metric that a rule names', async () => {
    const [{ rules }] = (await api('rules')).groups;
    for (const { query } of rules) await expectKnownMetrics(query);
  });

  const { panels } = JSON.parse(readFileSync('deploy/grafana.json', 'utf8'));
  for (const { title, targets } of panels) {
    it(`has data for the dashboard's panel "${title}"`, async () => {
      for (const { expr } of targets) {
        const query = expr.replaceAll('$instance', '.*').replaceAll('$__rate_interval', '1m');
        await api('query', { query });
        await expectKnownMetrics(query);
        await samplesOf(query);
      }
    });
  }

  it('notices a core that is down', async () => {
    await box.crash();
    expect((await samplesOf('ALERTS{alertname="BoxlogDown"}'))[0].metric.instance).to.equal(`127.0.0.1:${boxPort}`);
  });
});
