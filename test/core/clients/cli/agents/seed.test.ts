import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { AGENTS } from '../../../../../core/clients/cli/agents/known.ts';
import { readSeed } from '../../../../../core/clients/cli/agents/seed.ts';
import { folders } from '../../../../support.ts';

const SECRET = 'made-up-Zq81xK2mPw';

describe("the seed of an agent's home", () => {
  const folder = folders();

  function seedOf(agent, files, links = {}) {
    const home = folder();
    for (const [path, content] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(home, path)), { recursive: true });
      fs.writeFileSync(join(home, path), content);
    }
    for (const [path, target] of Object.entries(links)) fs.symlinkSync(join(home, target), join(home, path));
    const { seed, problems } = readSeed(AGENTS[agent], { home, env: {} });
    const texts = Object.entries(seed).map(([path, { base64 }]) => [path, Buffer.from(base64, 'base64').toString()]);
    expect(JSON.stringify([texts, problems])).to.not.include(SECRET);
    return { texts: Object.fromEntries(texts), problems };
  }

  it("has Claude Code's instructions, skills and settings, and no credential", () => {
    const settings = {
      model: 'opus',
      apiKeyHelper: `echo ${SECRET}`,
      env: { ANTHROPIC_AUTH_TOKEN: SECRET, ODD: SECRET, CLAUDE_CODE_USE_BEDROCK: '1', MAX_THINKING_TOKENS: '9000' },
      permissions: { allow: [`Bash(curl https://me:${SECRET}@example.test)`] },
    };
    const { texts } = seedOf(
      'claude',
      {
        '.claude/settings.json': `\ufeff${JSON.stringify(settings, undefined, 2).replaceAll('\n', '\r\n')}`,
        'dotfiles/notes.md': 'Be brief.',
        'dotfiles/tea/SKILL.md': 'Tea',
        'dotfiles/tea/pot.md': 'Pot',
        'diary.md': SECRET,
        '.claude/hooks/old.sh': Buffer.from(`# thé\ncurl -H 'Authorization: Bearer ${SECRET}'`, 'latin1'),
        '.claude/skills/auth/SKILL.md': `Authorization: Bearer ${SECRET}`,
        ...Object.fromEntries(
          ['.claude/.credentials.json', '.claude.json', '.claude/history.jsonl', '.ssh/key']
            .concat('.claude/skills/auth/.env', '.claude/skills/auth/token.json')
            .map((path) => [path, SECRET]),
        ),
      },
      {
        '.claude/CLAUDE.md': 'dotfiles/notes.md',
        '.claude/skills/tea': 'dotfiles/tea',
        '.claude/skills/auth/more.md': '.claude/.credentials.json',
        '.claude/skills/auth/diary.md': 'diary.md',
        'dotfiles/tea/kettle.md': 'dotfiles/tea/pot.md',
        '.claude/skills/auth/keys': '.ssh',
      },
    );
    const seeded = ['settings.json', 'CLAUDE.md', 'hooks/old.sh', 'skills/auth/SKILL.md'];
    seeded.push(...['SKILL', 'pot', 'kettle'].map((name) => `skills/tea/${name}.md`));
    expect(texts).to.have.all.keys(seeded.map((path) => `.claude/${path}`));
    expect(JSON.parse(texts['.claude/settings.json'])).to.deep.equal({
      model: 'opus',
      env: { MAX_THINKING_TOKENS: '9000' },
      permissions: { allow: ['Bash(curl https://me:[a credential]@example.test)'] },
    });
  });

  it("has Codex's simple settings, and none of its servers or providers", () => {
    const config = [
      ...['\ufeffmodel = "gpt-5.4" # best', 'notes = """', `model = "${SECRET}"`, '"""', `api_key = "${SECRET}"`, ''],
      ...['[mcp_servers.x.env]', `model = "${SECRET}"`, '[tui]', "theme = 'dark'"],
    ];
    const files = { '.codex/config.toml': config.join('\r\n'), '.codex/auth.json': SECRET, '.codex/AGENTS.md': 'Hi' };
    expect(seedOf('codex', files).texts).to.deep.equal({
      '.codex/config.toml': `model = "gpt-5.4"\n[tui]\ntheme = 'dark'\n`,
      '.codex/AGENTS.md': 'Hi',
    });
  });

  it('names what it leaves out for being broken or too large', () => {
    const files = { '.claude/settings.json': `{"a": ${SECRET}`, '.claude/skills/a/data': Buffer.alloc(9 << 20) };
    const { texts, problems } = seedOf('claude', files);
    expect(texts).to.deep.equal({});
    expect(problems.join('\n')).to.match(/settings.json is left out: it is not JSON.\n.*data is left out: .* at most/);
  });
});
