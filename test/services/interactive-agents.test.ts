// The real Claude Code and Codex on a terminal, as .ci/agents installs them. They run only inside confined tasks, with
// made-up keys, against a mock model on loopback. No question about a host is ever approved here.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import sqlite from 'node-sqlite3-wasm';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { lastTask, terminals } from '../core/clients/cli/terminal/rig.ts';
import { folders, needsRoot, sharedBox, until } from '../support.ts';

const PROGRAMS = join(process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents', 'node_modules/.bin');
const WAIT_MS = 30_000;
const READING_MS = 2500;
const INSTRUCTION = 'Always warm the pot.';

const AGENTS = {
  claude: {
    files: { '.claude/CLAUDE.md': INSTRUCTION, '.claude/settings.json': '{"permissions": {"ask": ["Bash"]}}' },
    async trust(terminal) {
      await terminal.shows('Yes, I trust this folder', WAIT_MS);
      // This question starts over if a key comes sooner than a person could have read it.
      await sleep(READING_MS);
      await terminal.repeats('\x1b[B', '❯ Yes');
      terminal.type('\r');
    },
    ready: 'auto mode on',
    shell: (command) => ({ tool: 'Bash', input: { command } }),
    asks: 'Do you want to proceed?',
    goodbye: 'claude --resume',
    again: '--continue',
  },
  codex: {
    files: { '.codex/AGENTS.md': INSTRUCTION },
    trust() {},
    ready: 'default ·',
    shell: (cmd) => ({
      tool: 'exec_command',
      input: { cmd, sandbox_permissions: 'require_escalated', justification: 'For tea' },
    }),
    asks: 'Yes, proceed',
    goodbye: 'Shutting down',
    again: 'resume --last',
  },
};

describe('real agents on a terminal', () => {
  needsRoot('confining an agent');
  before(function () {
    if (Object.keys(AGENTS).every((name) => fs.existsSync(join(PROGRAMS, name)))) return;
    console.log('    (skipped: install the agents with .ci/agents)');
    this.skip();
  });

  const rig = { model: undefined };
  const box = sharedBox(async () => {
    rig.model = await startMockModel();
    return { isolated: true, vault: rig.model.vault };
  });
  after(() => rig.model?.close());
  const open = terminals();
  const folder = folders();

  for (const [name, agent] of Object.entries(AGENTS)) {
    it(`${name} takes a prompt, a yes, a resize and Ctrl-C, is kept, and remembers it next time`, async () => {
      const [cwd, HOME] = [folder(), folder()];
      for (const [path, content] of Object.entries(agent.files)) {
        fs.mkdirSync(dirname(join(HOME, path)), { recursive: true });
        fs.writeFileSync(join(HOME, path), content);
      }
      const start = (args = '') =>
        open(box, `boxlog ${name} ${args}; echo "code $?"`, {
          cwd,
          env: { HOME, PATH: `${PROGRAMS}:${process.env.PATH}` },
        });
      const terminal = await start();
      const prompt = async (text, turns, shown) => {
        // Claude Code also asks for a title, with no tools.
        rig.model.script = ({ body }) => (body.tools?.length === 0 ? { say: 'Tea' } : turns.shift());
        terminal.type(`\x1b[200~${text}\x1b[201~`);
        await terminal.shows(text, WAIT_MS);
        terminal.type('\r');
        await terminal.shows(shown, WAIT_MS);
      };
      await agent.trust(terminal);
      await terminal.shows(agent.ready, WAIT_MS);

      await prompt('Make the tea', [agent.shell('echo tea > cup'), { say: 'Poured' }], agent.asks);
      await terminal.repeats('\r', 'Poured');
      expect(JSON.stringify(rig.model.requests.map(({ body }) => body))).to.include(INSTRUCTION);

      terminal.resize(61, 24);
      await until('a narrower frame', () => /(?<!─)─{61}(?!─)/.test(terminal.output), WAIT_MS);

      // A host that a command wants is asked about over the agent's interface, and refused.
      const fetch = agent.shell('curl -sS https://refused.test/');
      await prompt('Fetch milk', [fetch, { say: 'Unobtainable' }], agent.asks);
      await terminal.repeats('\r', 'refused.test:443');
      await terminal.shows('[y/n/l]');
      terminal.type('n\r');
      await terminal.shows('Unobtainable', WAIT_MS);

      const { id } = await lastTask(box);
      const count = async (type) => (await box.events({ task: id })).filter((event) => event.type === type).length;
      await until('the end of that turn', async () => (await count('task.step')) === 2, WAIT_MS);

      const endless = [{ say: 'Brewing', until: new Promise(() => {}) }];
      await prompt('Brew for ever', endless, '');
      await until('the request', () => endless.length === 0, WAIT_MS);
      const unanswered = async () => (await count('model.call')) - (await count('model.result'));
      expect(await unanswered()).to.be.above(0);
      terminal.type('\x03');
      // Claude Code does not always say that it was interrupted, but it always drops its request.
      await until('the request to be dropped', async () => (await unanswered()) === 0, WAIT_MS);
      await terminal.repeats('\x03', agent.goodbye);
      await terminal.shows(`Task ${id} is done, at a cost of $`, WAIT_MS);
      await terminal.shows('cup | 1', WAIT_MS);
      await terminal.shows('[y/n/d]');
      terminal.type('y\r');
      await terminal.shows('code 0', WAIT_MS);
      expect(fs.readFileSync(join(cwd, 'cup'), 'utf8')).to.equal('tea\n');

      const events = await box.events({ task: id });
      const of = (type) => events.filter((event) => event.type === type);
      expect(of('tool.call').map(({ tool }) => tool)).to.deep.equal(['Bash', 'Bash']);
      expect(of('tool.result').map(({ ok }) => ok)).to.deep.equal([true, false]);
      expect(of('task.step').map(({ text }) => text)).to.deep.equal(['Poured', 'Unobtainable']);
      expect(of('approval.asked').map(({ approval }) => approval.id)).to.eql([`${id}.host.refused.test:443`]);
      expect(of('net.allowed').map(({ host }) => `http://${host}`)).to.deep.equal([rig.model.url]);

      const next = await start(agent.again);
      await next.shows('Poured', WAIT_MS);
      await next.repeats('\x03', agent.goodbye);
      await next.shows('There is nothing to keep.', WAIT_MS);
    });
  }

  it('has the conversations, pins and sections of two Codex sessions that shared a home at once', async () => {
    const me = { cwd: folder(), env: { HOME: folder(), PATH: `${PROGRAMS}:${process.env.PATH}` } };
    const start = (args) => open(box, `boxlog codex --box-task-home both ${args}`, me);
    const quit = (terminal) => terminal.repeats('\x03', AGENTS.codex.goodbye).then(() => terminal.ended);
    rig.model.script = () => ({ say: 'Poured' });
    const talk = async (prompt) => {
      const terminal = await start(prompt);
      await terminal.shows('Poured', WAIT_MS);
      return terminal;
    };
    await quit(await talk('Assam'));
    const longer = await talk('Oolong');
    await quit(await talk('Sencha'));
    const [person] = fs.readdirSync(join(box.home, 'homes'));
    const stored = join(box.home, 'homes', person, 'both/.codex');
    const index = join(
      stored,
      fs.readdirSync(stored).find((name) => /^state_\d+\.sqlite$/.test(name)),
    );
    // As a third session would, this works on a copy and stores that.
    const inIndex = (use) => {
      const copy = join(folder(), 'index');
      for (const end of ['', '-wal']) if (fs.existsSync(index + end)) fs.copyFileSync(index + end, copy + end);
      const db = new sqlite.Database(copy);
      db.exec('PRAGMA locking_mode = EXCLUSIVE');
      const result = use(db);
      db.close();
      for (const end of ['', '-wal', '-shm']) fs.rmSync(index + end, { force: true });
      fs.copyFileSync(copy, index);
      return result;
    };
    inIndex((db) =>
      db.exec(`INSERT INTO thread_sections (id, name) VALUES ('tea', 'Tea');
        UPDATE threads SET is_pinned = 1, thread_section_id = 'tea'`),
    );
    await quit(longer);
    const pinned = 'SELECT title FROM threads JOIN thread_sections s ON s.id = thread_section_id WHERE is_pinned';
    expect(inIndex((db) => db.all(pinned)).map(({ title }) => title)).to.have.members(['Assam', 'Sencha']);
    expect(fs.readdirSync(stored).filter((name) => name.includes('saved-during'))).to.eql([]);
    const list = await start('resume');
    for (const prompt of ['Sencha', 'Oolong', 'Assam']) await list.shows(prompt, WAIT_MS);
    list.type('\r');
    await list.shows('Poured', WAIT_MS);
    await quit(list);
  });
});
