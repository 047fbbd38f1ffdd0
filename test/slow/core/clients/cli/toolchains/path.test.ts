import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect } from 'chai';
import { BOXLOG } from '../../../../../core/clients/cli/child.ts';
import { callers, SYSTEM, says } from '../../../../../core/clients/cli/toolchains/rig.ts';
import { addPerson, asUid, onTcp } from '../../../../../core/people/rig.ts';
import { describeAsRoot } from '../../../../../core/sandbox/rig.ts';
import { ok, sharedBox, until } from '../../../../../support.ts';

const NVM = '.nvm/versions/node/v99';
const PYTHON = '.local/share/uv/python/cpython-3.99';
const PYTHON_FILES = {
  [`${PYTHON}/bin/python3.99`]: `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/python3.99/os.py"`,
  [`${PYTHON}/lib/python3.99/os.py`]: 'python 3.99\n',
};
const UID = 4242;

describeAsRoot("the caller's toolchains", function () {
  this.timeout(30_000);
  const box = sharedBox(() => onTcp({ isolated: true }));
  const caller = callers(box);

  it("runs the caller's Node, for the command and its children, and the box's own boxlog", async () => {
    caller.has({ [`${NVM}/bin/node`]: says('v99'), [`${NVM}/bin/boxlog`]: says('other'), 'bin/node': says('later') });
    const options = { path: [`${NVM}/bin`, 'bin'] };
    expect(await caller.output(['run', '--', 'node'], options)).to.equal('v99\n');
    expect(await caller.sh('node; boxlog step hello >/dev/null', options)).to.equal('v99\n');
    expect((await box.events({ type: 'task.step' })).map(({ text }) => text)).to.include('hello');
    expect(await caller.sh('node -v', options, ['--no-toolchains'])).to.equal(`${process.version}\n`);
  });

  it('shows the programs of each kind of toolchain, and none of their credentials', async () => {
    const secret = [
      ...[`${NVM}/etc/npmrc`, `${NVM}/lib/node_modules/npm/npmrc`, `${NVM}/bin/.npmrc`, '.nvm/.npmrc', '.npmrc'],
      ...['.cargo/credentials.toml', '.cargo/config.toml', '.pyenv/versions/3/pip.conf', '.pyenv/.netrc'],
      ...['venv/pip.conf', 'conda/.condarc', 'conda/etc/conda/activate.d/keys.sh', 'conda/conda-meta/state'],
      ...['mise/installs/node/22/etc/npmrc', '.config/mise/config.toml', '.local/share/uv/credentials/x.toml'],
    ];
    const reads = (path) => `#!/bin/sh\ncat "${path}"`;
    caller.has(
      {
        ...Object.fromEntries(secret.map((path) => [path, 'PRIVATE'])),
        ...PYTHON_FILES,
        [`${NVM}/bin/node`]: says('node'),
        [`${NVM}/lib/node_modules/npm/cli.js`]: says('npm'),
        '.cargo/bin/rustup': reads('$RUSTUP_HOME/toolchains/stable/name'),
        '.rustup/toolchains/stable/name': 'cargo\n',
        '.rustup/settings.toml': '',
        '.pyenv/shims/pytest': reads('$PYENV_ROOT/versions/$PYENV_VERSION/name'),
        '.pyenv/versions/3/name': 'pytest\n',
        'venv/pyvenv.cfg': '',
        'conda/bin/R': reads(caller.at('conda/lib/name')),
        'conda/lib/name': 'R\n',
        '.local/bin/mise': reads('$MISE_DATA_DIR/installs/node/22/name'),
        '.local/bin/uv': says('"$UV_PYTHON_INSTALL_DIR"/*'),
        'mise/installs/node/22/name': 'deno\n',
      },
      {
        [`${NVM}/bin/npm`]: '../lib/node_modules/npm/cli.js',
        '.cargo/bin/cargo': 'rustup',
        'venv/bin/python': caller.at(`${PYTHON}/bin/python3.99`),
        'mise/shims/deno': caller.at('.local/bin/mise'),
      },
    );
    const path = [`${NVM}/bin`, '.cargo/bin', '.pyenv/shims', 'venv/bin', 'conda/bin', 'mise/shims', '.local/bin'];
    const options = { path, env: { PYENV_VERSION: '3' } };
    expect(await caller.sh('node; npm; cargo; pytest; python; R; deno; uv', options)).to.equal(
      `node\nnpm\ncargo\npytest\npython 3.99\nR\ndeno\n${caller.at(PYTHON)}\n`,
    );
    expect(await caller.leaks(options)).to.equal('');
    expect(await caller.sh(`touch ${caller.at('venv/bin/x')} 2>&1; true`, options)).to.match(/Read-only|denied/);
  });

  it('shows a script without the keys that are written into it, unless it is mounted', async () => {
    const script = '#!/bin/sh\nAPI_TOKEN=PRIVATE-8842\necho $API_TOKEN\n';
    caller.has(
      {
        'bin/deploy': script,
        'mixed/deploy-too': script,
        'mixed/notes': '',
        'elsewhere/linked': script,
        'venv/pyvenv.cfg': '',
        'venv/bin/activate': "export DB_PASSWORD='PRIVATE word'\n",
      },
      { 'bin/linked': '../elsewhere/linked' },
    );
    const options = { path: ['bin', 'mixed', 'venv/bin'] };
    expect(await caller.sh('deploy; deploy-too; linked', options)).to.equal('key-hidden-by-boxlog\n'.repeat(3));
    expect(await caller.leaks(options)).to.equal('');
    expect(await caller.sh('deploy', options, ['--mount', caller.at('bin/deploy')])).to.equal('PRIVATE-8842\n');
  });

  it('hides the keys of a long script, and of one that only its owner may reach', async () => {
    const script = '#!/bin/sh\nAPI_TOKEN=PRIVATE-8842\necho $API_TOKEN\nexit\n';
    caller.has({
      'venv/pyvenv.cfg': '',
      'venv/bin/long': script + '# filler\n'.repeat(300_000),
      'venv/bin/longer': script + '# filler\n'.repeat(4_000_000),
      'venv/bin/.netrc': 'PRIVATE',
      '.pyenv/shims/pytest': says('pytest'),
      '.pyenv/versions/3/envs/own/bin/activate': script,
      '.pyenv/versions/3/pip.conf': 'PRIVATE',
    });
    execFileSync('chmod', ['-R', 'go=', caller.home]);
    const options = { path: ['venv/bin', '.pyenv/shims'] };
    expect(await caller.sh('long; longer 2>&1 || pytest', options)).to.match(
      /^key-hidden-by-boxlog\n.*too long.*--mount .*longer\npytest\n$/,
    );
    expect(await caller.leaks(options)).to.equal('');
    expect(await caller.sh('longer', options, ['--mount', caller.at('venv/bin/longer')])).to.equal('PRIVATE-8842\n');
  });

  it('hides the keys in a script that was saved as UTF-16, and leaves it in that encoding', async () => {
    const wide = (key) => Buffer.from(`\ufeff# é\r\n$env:API_TOKEN = "${key}"\r\n`, 'utf16le');
    caller.has({ 'kit/bin/tool': says('tool') });
    const odd = (key) => Buffer.concat([wide(key), Buffer.from('\n')]);
    fs.writeFileSync(caller.at('kit/bin/little.ps1'), odd('PRIVATE-8842'));
    fs.writeFileSync(caller.at('kit/bin/big.ps1'), wide('PRIVATE-8842').swap16());
    const script = `cd ${caller.at('kit/bin')}; base64 -w0 little.ps1; echo; base64 -w0 big.ps1`;
    const shown = [odd('key-hidden-by-boxlog'), wide('key-hidden-by-boxlog').swap16()];
    expect(await caller.sh(script, {}, ['--toolchain', caller.at('kit')])).to.equal(
      shown.map((bytes) => bytes.toString('base64')).join('\n'),
    );
  });

  it('shows no key that is saved while the task runs, in a new file or an old one', async () => {
    const script = '#!/bin/sh\nAPI_TOKEN=PRIVATE-8842\n';
    const old = ['bin/deploy', 'mixed/deploy', 'tool/.npmrc'];
    const clean = ['bin/clean', 'mixed/clean', 'tool/etc/tool.conf'];
    const added = [
      'bin/new',
      'tool/.netrc',
      'tool/node/22/etc/npmrc',
      'tool/node/23/etc/npmrc',
      'tool/conf/.npmrc',
      'bin/unpacks',
    ];
    const all = (names, text) => Object.fromEntries(names.map((name) => [name, text]));
    caller.has({ ...all(old, script), ...all([...clean, 'tool/node/22/bin/node'], says('old')), 'mixed/notes': '' });
    caller.has({ 'signals/none': '', 'tool/conf/none': '', 'bin/unpacks': `${says('old')}${'\0'.repeat(99)}` });
    const waits = `boxlog step waiting >/dev/null; until [ -e ${caller.at('signals/go')} ]; do sleep 0.05; done`;
    const flags = ['--toolchain', caller.at('tool'), '--mount', caller.at('signals')];
    const output = caller.sh(
      `${waits}; clean; grep -rls PRIVATE ${caller.home}; true`,
      { path: ['bin', 'mixed'] },
      flags,
    );
    await until('the task', async () =>
      (await box.events({ type: 'task.step' })).some(({ text }) => text === 'waiting'),
    );
    for (const name of old) {
      caller.has({ saved: script });
      fs.renameSync(caller.at('saved'), caller.at(name));
    }
    caller.has({ ...all([...clean, ...added], script), 'signals/go': '' });
    expect(await output).to.equal('old\n');
  });

  it('runs a bundled program and machine code from a folder of programs, whatever their names', async () => {
    caller.has({ 'venv/pyvenv.cfg': '', 'venv/bin/über': says('script') });
    const bundle = fs.readFileSync(BOXLOG.replace(/boxlog.cjs$/, 'broker.cjs'), 'latin1');
    fs.writeFileSync(caller.at('venv/bin/bundle.js'), bundle, 'latin1');
    fs.copyFileSync('/bin/echo', Buffer.from(caller.at('venv/bin/\xff'), 'latin1'));
    const sum = `sha256sum < ${caller.at('venv/bin/bundle.js')}`;
    expect(await caller.sh(`über; "$(printf '\\377')" code; ${sum}`, { path: ['venv/bin'] })).to.equal(
      `script\ncode\n${execFileSync('sh', ['-c', sum])}`,
    );
  });

  it('names the toolchain that has more scripts than a start may copy, and runs it once it is mounted', async () => {
    caller.has({
      'big/pyvenv.cfg': '',
      'big/bin/0': says('big') + '# filler\n'.repeat(120_000),
      'later/bin/own': says('own') + '# filler\n'.repeat(1_200_000),
    });
    for (let n = 1; n < 120; n++) fs.linkSync(caller.at('big/bin/0'), caller.at(`big/bin/${n}`));
    const options = { path: ['later/bin', 'big/bin'] };
    const { code, stderr } = await caller.boxlog(['run', '--', 'own'], options);
    expect([code === 0, stderr.includes(`--mount ${caller.at('big/bin')}\n`)]).to.eql([false, true]);
    expect(await caller.sh('own; 0', options, ['--mount', caller.at('big/bin')])).to.equal('own\nbig\n');
  });

  it('hides keys after a stray NUL, in settings, below a folder of programs, and in a named folder', async () => {
    const script = '#!/bin/sh\nAPI_TOKEN=PRIVATE-8842\necho $API_TOKEN\n';
    caller.has({
      'venv/pyvenv.cfg': '',
      'venv/bin/stray': `#!/bin/sh\n# \0\n${script}`,
      'venv/bin/lib/deep/common.sh': script,
      'venv/bin/__pycache__/own.pyc': `${'\0'.repeat(16)}PRIVATE`,
      'scripts/.config/gh/hosts.yml': `${'# filler\n'.repeat(20_000)}password: PRIVATE\n`,
      'scripts/conda/envs/own/etc/conda/activate.d/keys.sh': 'PRIVATE',
      'scripts/deploy': script + '# filler\n'.repeat(20_000),
      'scripts/conf/tool.ini': 'api_key = "PRIVATE-8842"\n',
    });
    const flags = ['--toolchain', caller.at('scripts')];
    expect(await caller.sh(`deploy; grep -rls PRIVATE ${caller.home}; true`, { path: ['venv/bin'] }, flags)).to.equal(
      'key-hidden-by-boxlog\n',
    );
  });

  it('still has a global package that is upgraded while the task runs', async () => {
    const modules = `${NVM}/lib/node_modules`;
    caller.has(
      {
        [`${NVM}/bin/node`]: says('node'),
        [`${modules}/npm/.npmrc`]: '',
        [`${modules}/npm/npmrc`]: 'prefix = /opt/brew\r\n',
        [`${modules}/tool/cli`]: says('old'),
        'signals/none': '',
      },
      { [`${NVM}/bin/tool`]: '../lib/node_modules/tool/cli' },
    );
    const waits = `boxlog step upgrade >/dev/null; until [ -e ${caller.at('signals/go')} ]; do sleep 0.05; done`;
    const output = caller.sh(`tool; ${waits}; tool`, { path: [`${NVM}/bin`] }, ['--mount', caller.at('signals')]);
    await until('the task', async () =>
      (await box.events({ type: 'task.step' })).some(({ text }) => text === 'upgrade'),
    );
    fs.rmSync(caller.at(`${modules}/tool`), { recursive: true });
    caller.has({ [`${modules}/tool/cli`]: says('new'), 'signals/go': '' });
    expect(await output).to.equal('old\nnew\n');
  });

  it('opens no home, and only the programs in a folder that is no toolchain', async () => {
    caller.has(
      {
        'pyvenv.cfg': '',
        'share/letter': 'PRIVATE',
        'lib/letter': 'PRIVATE',
        'top-script': `${says('top')}# PRIVATE`,
        'bin/tool': says('tool'),
        'bin/token.txt': 'PRIVATE',
        'bin/old/key': 'PRIVATE',
        'scripts/other': says('other'),
        'scripts/.env': '#!PRIVATE',
        '.local/bin/node': says('node'),
        '.local/share/keyrings/login': 'PRIVATE',
      },
      { link: '.', 'a/bin': caller.home, 'b/bin': '../.ssh', 'c/bin/key': '../../.ssh/id_ed25519', 'c/lib': '..' },
    );
    caller.has({ 'c/pyvenv.cfg': '', 'c/bin/x': says('x') });
    const entries = ['', '..', 'link', 'a/bin', 'b/bin', 'c/bin', 'scripts', '.local/bin', '.local', '.ssh'];
    const env = { PATH: `~:.::~/bin:${entries.map(caller.at).join(':')}:${SYSTEM}` };
    expect(await caller.sh('tool; other; node', { env })).to.equal('tool\nother\nnode\n');
    expect(await caller.leaks({ env })).to.equal('');
  });

  it("gives a folder's environment its Python, and nothing else that the folder points to", async () => {
    caller.has(
      {
        ...PYTHON_FILES,
        'p/.venv/pyvenv.cfg': '',
        'p/.venv/bin/hidden': says('PRIVATE'),
        'keys/bin/k': says('PRIVATE'),
      },
      {
        'p/.venv/bin/python': caller.at(`${PYTHON}/bin/python3.99`),
        'p/.venv/bin/python3': caller.at('keys/bin/k'),
        'p/tools/bin': caller.at('keys/bin'),
        shortcut: 'p',
      },
    );
    const flags = ['--folder', 'p', '--hide', '.venv/bin/hidden'];
    expect(await caller.sh('.venv/bin/python', {}, flags)).to.equal('python 3.99\n');
    const options = { path: ['shortcut/.venv/bin', 'p/tools/bin', 'shortcut/tools/bin'] };
    expect(await caller.sh('python', options, flags)).to.equal('python 3.99\n');
    expect(await caller.leaks(options, flags)).to.equal('');
  });

  it("lets no way from a folder's links to a Python open anything else", async () => {
    const python = caller.at(`${PYTHON}/bin/python3.99`);
    caller.has(
      {
        ...PYTHON_FILES,
        'other/node_modules/a/b': 'PRIVATE',
        'other/venv/pyvenv.cfg': '',
        'other/venv/lib/package': 'PRIVATE',
        'p/.venv/bin/python3': `#!${caller.at('other/node_modules')}/../../${PYTHON}/bin/python3.99\n`,
      },
      {
        // Read as text, this leads to the link below it. The kernel first follows `up`, and so comes to the Python.
        'p/.venv/bin/python': 'up/../bin/python3.99',
        'p/.venv/bin/bin/python3.99': caller.at('notes.txt'),
        'p/.venv/bin/up': caller.at(`${PYTHON}/lib`),
        'other/venv/bin/python': python,
        'p/venv/bin/python': caller.at('other/venv/bin/python'),
      },
    );
    expect(
      await caller.sh(`.venv/bin/python; venv/bin/python; grep -rls PRIVATE ${caller.home}; :`, {}, ['--folder', 'p']),
    ).to.equal('python 3.99\npython 3.99\n');
  });

  it('carries over the language, the time zone and the terminal, and no other variable', async () => {
    const env = { LANG: 'de_DE.UTF-8', LC_TIME: 'C', TZ: 'Asia/Tokyo', TERM: 'vt100', LC_TOKEN: 'x', OTHER: 'x' };
    const script = 'echo $LANG $LC_TIME $TZ $TERM $LC_TOKEN $OTHER';
    expect(await caller.sh(script, { env }, ['--env', 'TERM=dumb'])).to.equal('de_DE.UTF-8 C Asia/Tokyo dumb\n');
    expect(await caller.sh('printf é | wc -m')).to.equal('1\n');
  });

  it('lets a runtime see the memory limit, and neither change it nor see a neighbour', async () => {
    const script = `/box/bin/node -p 'process.constrainedMemory()'; echo $GOMEMLIMIT; cd /sys/fs/cgroup
      find . -mindepth 2 -type d; find . -type f -writable; cut -d: -f3 /proc/self/cgroup | sort -u`;
    expect(await caller.sh(script, {}, ['--memory', '200MB'])).to.equal(`${200 * 2 ** 20}\n${180 * 2 ** 20}\n/\n`);
  });

  it('names the flag for what a task missed, but never for credentials', async () => {
    caller.has({ '.config/login': '', 'kit/data': 'data\n', 'kit/.npmrc': 'PRIVATE', 'bin/tool': says('tool') });
    const script = `echo $(tool 2>&1; cat ${caller.at('kit/data')} ${caller.at('.ssh/id_ed25519')} ${caller.at('.config/login')} 2>&1) set APP_MODE >&2; exit 1`;
    const options = { path: ['bin'], env: { APP_MODE: 'x' } };
    const { stderr } = await caller.boxlog(['run', '--no-toolchains', '--', 'sh', '-c', script], options);
    expect(stderr.match(/(?<=add: ).*/g)).to.deep.equal([
      `--toolchain ${caller.at('bin/tool')}`,
      `--mount ${caller.at('kit/data')}`,
      '--env APP_MODE',
    ]);
    const flags = ['--no-toolchains', '--toolchain', 'bin/tool', '--toolchain', 'kit'];
    expect(await caller.sh(`tool; cat ${caller.at('kit/data')} ${caller.at('kit/.npmrc')}`, options, flags)).to.equal(
      'tool\ndata\n',
    );
  });

  it('under sudo, takes the PATH that sudo was started with', async () => {
    caller.has({ [`${NVM}/bin/node`]: says('v99') });
    const sudo = `env -i PATH=${SYSTEM} HOME=/root BOX_HOME=$BOX_HOME SUDO_UID=${UID} SUDO_USER=ann SUDO_COMMAND=x "$@"; :`;
    const argv = ['sh', '-c', sudo, 'sh', process.execPath, BOXLOG, 'run', '--', 'sh', '-c', 'node'];
    const { stdout, stderr } = await caller.start(argv, { path: [`${NVM}/bin`], env: { USER: 'ann' } });
    expect(stdout, stderr).to.equal('v99\n');
  });

  it("gives a launcher their own toolchains and root's public ones, and leaves out the rest", async () => {
    const tools = ['own', 'public', 'closed', 'other'];
    caller.has({
      ...Object.fromEntries(tools.map((name) => [`${name}/bin/tool`, says(name)])),
      'public/bin/key': 'key',
      'public/data/tool': says('data'),
    });
    fs.chmodSync(caller.at('public/bin/key'), 0o600);
    fs.chmodSync(caller.at('closed'), 0o700);
    fs.chownSync(caller.at('own/bin'), UID, UID);
    fs.chownSync(caller.at('other/bin'), UID + 1, UID + 1);
    const spec = {
      title: 'tools',
      command: [
        'sh',
        '-c',
        `cd ${caller.home}; boxlog step "$(for t in */*/tool; do $t; done; cat public/bin/key; echo end)"`,
      ],
      toolchains: [...tools.map((name) => `${name}/bin`), 'public/data', 'missing'].map(caller.at).concat(box.home),
    };
    const printed = async (reply) => {
      const { id } = ok(reply);
      await until('the end', async () => ok(await box.api('GET', `/api/tasks/${id}`)).task.state === 'done');
      const events = await box.events({ task: id, type: 'task.step' });
      return events.flatMap(({ text }) => text.split('\n')).filter((line) => /^\w+$/.test(line));
    };
    await addPerson(box, 'ann', ['launcher'], { uid: UID });
    expect(await printed(asUid(box, UID, '/api/tasks', spec))).to.deep.equal(['own', 'public', 'end']);
    const withoutUid = await addPerson(box, 'bob', ['launcher']);
    expect(await printed(await withoutUid('POST', '/api/tasks', spec))).to.deep.equal(['end']);
  });
});
