// Real clients in confined tasks. Their hosts are servers of this test's, in a network with no way out.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import type { TestBox } from '../../core/clients/testing/index.ts';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { world } from '../broker/direct/world.ts';
import { cleanUp, later, site } from '../broker/proxy/rig.ts';
import { sh } from '../core/observed/rig.ts';
import { boxes, folders, needsProgram, needsRoot, ok } from '../support.ts';

const AGENTS = process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents';
const WAIT_MS = 120_000;
const CERTIFICATE = `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -days 1 \
  -subj /CN=test -addext subjectAltName=DNS:files.test,IP:127.0.0.1`;
const WHEEL = `mkdir w; cd w; mkdir tea-1.dist-info; printf 'Name: tea\\nVersion: 1\\n' > tea-1.dist-info/METADATA
  echo 'Wheel-Version: 1.0' > tea-1.dist-info/WHEEL; python3 -m zipfile -c ../tea-1-py3-none-any.whl tea-1.dist-info; cd ..`;
const FILES = `${CERTIFICATE}; echo hello > page.html; ${WHEEL}
  mkdir package; echo '{"name":"tea","version":"1.0.0"}' > package/package.json; tar czf tea.tgz package
  git init -q repo; git -C repo -c user.name=T -c user.email=t@example.test commit -qm hello --allow-empty
  git -C repo update-server-info; ssh-keygen -qN '' -t ed25519 -f host; ssh-keygen -qN '' -t ed25519 -f user`;
const JAVA = `class Get { public static void main(String[] none) throws Exception {
  new java.net.URL("http://files.test/page.html").openStream().transferTo(System.out); } }`;
const SSH = 'ssh -i $SHARED/user -o StrictHostKeyChecking=no -o LogLevel=error';

/** The program that it needs, a command that prints `hello`, and the port that it reaches. */
const CLIENTS = {
  curl: ['curl', 'curl -s --cacert $SHARED/cert https://files.test/page.html', 443],
  'curl without the proxy': ['curl', 'curl -s4 --noproxy "*" --cacert $SHARED/cert https://files.test/page.html', 443],
  "Node's http.get": [
    'node',
    `node -e "http.get('http://files.test/page.html', (got) => got.pipe(process.stdout))"`,
    80,
  ],
  'git over HTTP': ['git', 'git clone -q http://files.test/repo/.git r; git -C r log --format=%s', 80],
  'git over ssh': ['ssh', `GIT_SSH_COMMAND="${SSH}" git clone -q root@files.test:repo r; git -C r log --format=%s`, 22],
  npm: [
    'npm',
    'npm i -s --no-audit --no-update-notifier http://files.test/tea.tgz; [ -d node_modules/tea ]; echo hello',
    80,
  ],
  pip: ['/usr/bin/pip', '/usr/bin/pip download -q --no-index http://files.test/tea-1-py3-none-any.whl; echo hello', 80],
  Java: ['java', 'java $SHARED/Get.java', 80],
  Chromium: [
    'chromium',
    'chromium --headless --no-sandbox --dump-dom http://files.test/page.html 2>&- | grep -o hello',
    80,
  ],
};

const keysIn = (folder) => ({ key: readFileSync(join(folder, 'key')), cert: readFileSync(join(folder, 'cert')) });

describe('real clients', () => {
  const net = world();
  const makeFolder = folders();
  let box: TestBox;
  let folder: string;

  before(async () => {
    folder = makeFolder();
    execFileSync('sh', ['-ec', FILES], { cwd: folder, stdio: 'ignore' });
    writeFileSync(join(folder, 'Get.java'), JAVA);
    const serve = ({ url }, response) => {
      const file = join(folder, new URL(url, 'http://any').pathname);
      if (!existsSync(file)) return response.writeHead(404).end();
      response.setHeader('content-type', file.endsWith('.html') ? 'text/html' : 'application/octet-stream');
      response.end(readFileSync(file));
    };
    await net.site(80, serve);
    await net.listen(https.createServer(keysIn(folder), serve), 443);
    // sshd will not start without this empty folder, which its service makes.
    mkdirSync('/run/sshd', { recursive: true });
    const settings = [
      `AuthorizedKeysFile ${folder}/user.pub`,
      'StrictModes no',
      `ForceCommand git upload-pack ${folder}/repo`,
    ];
    const args = ['-i', '-f', '/dev/null', '-h', join(folder, 'host'), ...settings.flatMap((line) => ['-o', line])];
    const sshd = (socket) =>
      net.spawn('/usr/sbin/sshd', args, { stdio: [socket, socket, 'ignore'] }).on('exit', () => socket.destroy());
    await net.listen(createServer({ pauseOnConnect: true }, sshd), 22);
    box = await net.start();
  });

  for (const [name, [program, script, port]] of Object.entries(CLIENTS)) {
    it(`${name} reaches a listed host`, async function () {
      needsProgram(this, program);
      const task = await box.spawn({
        command: sh(script),
        hosts: ['files.test'],
        mounts: [folder],
        env: { SHARED: folder },
      });
      await task.ended(WAIT_MS);
      expect(ok(await box.api('GET', `/api/tasks/${task.id}/output`)).output).to.equal('hello\n');
      expect((await task.events('net.allowed')).map(({ host }) => host)).to.include(`files.test:${port}`);
    });
  }
});

describe("Claude Code's WebFetch", () => {
  needsRoot('confining an agent');
  afterEach(cleanUp);
  const { start } = boxes();
  const makeFolder = folders();

  it('reads a listed host, and asks its maker nothing', async function () {
    const claude = join(AGENTS, 'node_modules/.bin/claude');
    if (!existsSync(claude)) this.skip();
    const folder = makeFolder();
    execFileSync('sh', ['-ec', CERTIFICATE], { cwd: folder, stdio: 'ignore' });
    const { host } = await site(
      (_, response) => response.end('Steep for three minutes'),
      https.createServer(keysIn(folder)),
    );
    const model = await startMockModel();
    later(() => model.close());
    model.turns = [{ tool: 'WebFetch', input: { url: `https://${host}/`, prompt: 'How long?' } }];
    const box = await start({ isolated: true, vault: model.vault });
    const flags = ['--mount', AGENTS, '--mount', folder, '--env', `NODE_EXTRA_CA_CERTS=${folder}/cert`, '--host', host];
    const { code, stderr } = await box.cli([
      'run',
      ...flags,
      '--agent',
      'claude',
      '--',
      claude,
      '-p',
      'Tea',
      '--allowedTools',
      'WebFetch',
    ]);
    expect(code, stderr).to.equal(0);
    expect(model.requests.map(({ bytes }) => bytes).join()).to.include('Steep for three minutes');
    expect(await box.events({ type: 'net.blocked' })).to.eql([]);
  });
});
