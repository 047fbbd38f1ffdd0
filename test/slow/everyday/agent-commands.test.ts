// `boxlog claude` with a script in the agent's place, which connects to nothing.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { BOXLOG } from '../../core/clients/cli/child.ts';
import { lastTask, terminals } from '../../core/clients/cli/terminal/rig.ts';
import { addPerson, onTcp, setPolicy } from '../../core/people/rig.ts';
import { folders, needsRoot, sharedBox } from '../../support.ts';

const USER = 4242;
/** Runs its last argument. */
const AGENT = '#!/bin/sh\nfor last; do :; done; eval "$last"\n';

describe('boxlog claude', () => {
  needsRoot('confining an agent');
  const box = sharedBox(() =>
    onTcp({
      isolated: true,
      vault: { ANTHROPIC_API_KEY: 'made-up-key-4f7Qx9', ANTHROPIC_BASE_URL: 'http://127.0.0.1:1' },
    }),
  );
  const open = terminals();
  const folder = folders();

  /** A user's home with a project, the agent and their instructions in it. */
  function user(uid = 0) {
    const HOME = folder();
    const files = { 'bin/claude': AGENT, 'bin/codex': AGENT, 'project/a': 'a\n', '.claude/CLAUDE.md': 'Be brief.' };
    for (const [path, content] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(HOME, path)), { recursive: true });
      fs.writeFileSync(join(HOME, path), content, { mode: 0o755 });
    }
    for (const path of ['', ...fs.readdirSync(HOME, { recursive: true })]) fs.chownSync(join(HOME, path), uid, uid);
    return { cwd: join(HOME, 'project'), env: { HOME, PATH: `${HOME}/bin:/usr/bin:/bin` } };
  }

  it('passes on its arguments, shows the changes, and keeps them only at a plain yes', async () => {
    const me = user();
    const script = `echo "given $5 $6"; echo new > b`;
    const terminal = await open(box, `boxlog claude --port --home --box-memory 1GB '${script}'; echo "code $?"`, me);
    await terminal.shows('given --port --home');
    await terminal.shows('b | 1');
    await terminal.shows('[y/n/d]');
    terminal.type('\x1b[?1;2$y\r');
    await terminal.shows('[y/n/d]');
    terminal.type('d\r');
    await terminal.shows('+new');
    await terminal.shows('[y/n/d]');
    expect(fs.readdirSync(me.cwd)).to.eql(['a']);
    terminal.type('y\r');
    await terminal.shows('code 0');
    expect(fs.readdirSync(me.cwd)).to.eql(['a', 'b']);
    const task = await lastTask(box);
    expect(task).to.deep.include({
      folder: me.cwd,
      home: 'claude',
      askHosts: true,
      upstreams: ['anthropic'],
      hosts: [],
    });
    expect(task.limits.memoryBytes).to.equal(2 ** 30);
  });

  it('seeds the home, where a change lasts until the file changes outside', async () => {
    const me = user();
    const read = `boxlog claude --box-task-home seeded 'cat ~/.claude/CLAUDE.md; echo Inside > ~/.claude/CLAUDE.md'`;
    const terminal = await open(box, `${read}; ${read}; echo Outside > ~/.claude/CLAUDE.md; ${read}`, me);
    for (const text of ['Be brief.', 'Inside', 'Outside']) await terminal.shows(text);
    await terminal.ended;
    expect(JSON.stringify(await box.events({ type: 'task.created' }))).to.not.include(btoa('Be brief.'));
  });

  it('takes the fields and a profile of a trusted boxlog.json, but never its command, as does boxlog codex', async () => {
    const me = user();
    const project = {
      command: ['false'],
      env: { A: 'file' },
      profiles: { b: { env: { B: 'profile' }, askHosts: false } },
    };
    fs.writeFileSync(join(me.cwd, 'boxlog.json'), JSON.stringify(project));
    for (const name of ['claude', 'codex']) {
      const terminal = await open(box, `boxlog trust; boxlog ${name} --box-profile b 'echo "has $A $B"'`, me);
      await terminal.shows('has file profile');
      expect(await terminal.ended).to.equal(0);
      expect(await lastTask(box)).to.include({ folder: me.cwd, home: name, askHosts: false });
    }
  });

  it('is suspended by Ctrl-Z, and goes on after fg', async () => {
    const script = `set -m; boxlog claude 'echo waits; read x; echo "got $x"'; echo "code $?"; stty -a; fg`;
    const terminal = await open(box, script, { ...user(), shell: ['bash'] });
    await terminal.shows('waits');
    terminal.type('\x1a');
    await terminal.shows('code 148');
    await terminal.shows('isig icanon');
    terminal.type('on\r');
    await terminal.shows('got on');
    await terminal.ended;
  });

  it("does not start in the user's home, which holds their keys", async () => {
    const me = user();
    await (await open(box, 'cd; boxlog claude true', me)).shows('holds your home');
  });

  it("reads the seed with the user's own rights under sudo", async () => {
    const me = user(USER);
    const closed = join(folder(), 'closed.md');
    fs.writeFileSync(closed, 'For root', { mode: 0o640 });
    fs.symlinkSync(closed, join(me.env.HOME, '.claude/keybindings.json'));
    const sudo = `SUDO_UID=${USER} SUDO_GID=${USER} SUDO_USER=ann`;
    const terminal = await open(box, `export ${sudo}; boxlog claude 'cat ~/.claude/*'`, me);
    await terminal.shows('keybindings.json is left out: EACCES');
    await terminal.shows('Be brief.');
    await terminal.ended;
    expect(terminal.output).to.not.include('For root');
  });

  it('works for a launcher without sudo, who signs in inside unless the policy gives them the key', async function () {
    const asUser = `setpriv --reuid ${USER} --regid ${USER} --clear-groups '${process.execPath}' '${BOXLOG}'`;
    if (await (await open(box, `${asUser} --version`)).ended) this.skip();
    await addPerson(box, 'ann', ['launcher'], { uid: USER });
    const me = user(USER);
    const first = await open(box, `${asUser} claude 'echo "key: [$ANTHROPIC_API_KEY]"; touch b ~/login'`, me);
    await first.shows('Its model calls are not metered');
    await first.shows('key: []');
    await first.shows('[y/n/d]');
    first.type('y\r');
    expect(await first.ended).to.equal(0);
    expect(fs.statSync(join(me.cwd, 'b')).uid).to.equal(USER);
    expect((await lastTask(box)).hosts).to.include('api.anthropic.com:443');

    await setPolicy(box, { launchers: { upstreams: ['anthropic'] } });
    const second = await open(box, `${asUser} claude 'echo $ANTHROPIC_API_KEY; ls ~'`, me);
    await second.shows('boxlog-placeholder');
    await second.shows('login');
    await second.ended;
    expect((await lastTask(box)).hosts).to.eql([]);
  });
});
