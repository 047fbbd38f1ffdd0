// The real Claude Code, as .ci/agents installs it, in a confined task with no hosts, against a mock model on loopback.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { repository, sh } from '../core/files/git.ts';
import { put } from '../core/sandbox/rig.ts';
import { boxes, cleanups, folders, needsRoot } from '../support.ts';

const AGENTS = process.env.BOXLOG_TEST_AGENTS ?? '/opt/boxlog-agents';
const CLAUDE = join(AGENTS, 'node_modules/.bin/claude');

describe('Claude Code on a folder', () => {
  needsRoot('confining an agent');
  before(function () {
    if (existsSync(CLAUDE)) return;
    console.log('    (skipped: install the agents with .ci/agents)');
    this.skip();
  });
  const [{ start }, defer, newFolder] = [boxes(), cleanups(), folders()];

  it('commits in a worktree, is continued with a second prompt, and has both kept', async () => {
    const model = await startMockModel();
    defer(() => model.close());
    const root = newFolder();
    const main = repository(join(root, 'main'), { 'menu.txt': 'water\n' });
    sh(main, 'git worktree add -q ../drinks');
    const home = put(join(root, 'home'), { '.gitconfig': '[user]\nname = Some One\nemail = one@example.test\n' });
    const box = await start({ isolated: true, vault: model.vault, env: { HOME: home } });

    async function ask(drink, flags, args) {
      const command = `echo ${drink} >> menu.txt && git commit -qam 'Add ${drink}' && touch ${drink}.note`;
      Object.assign(model, { turns: [{ tool: 'Bash', input: { command } }, { say: 'Done' }], requests: [] });
      const claude = [CLAUDE, ...args, '-p', `Put ${drink} on the menu`, '--allowedTools', 'Bash'];
      const { code, stderr } = await box.cli(['run', '--agent', 'claude', ...flags, '--', ...claude]);
      expect(code, stderr).to.equal(0);
      return stderr;
    }
    expect(await ask('tea', ['--mount', AGENTS, '--folder', join(root, 'drinks')], [])).to.match(
      /1 commit for the branch .*Add tea/,
    );
    expect(await ask('cocoa', ['--continue', 'last'], ['--continue'])).to.match(/2 commits for the branch .*Add cocoa/);
    expect(JSON.stringify(model.requests.at(-1).body)).to.include('Put tea on the menu');

    const { code, stdout } = await box.cli(['keep', 'last']);
    expect(code).to.equal(0);
    const [branch] = stdout.match(/boxlog\/\w+\/drinks/);
    expect(sh(main, `git log --format='%s by %an' ${branch}`)).to.equal(
      'Add cocoa by Some One\nAdd tea by Some One\nfirst by Owner',
    );
    expect(sh(join(root, 'drinks'), 'cat menu.txt; ls *.note')).to.equal('water\ntea\ncocoa\ncocoa.note\ntea.note');
  });
});
