import { claudeSettings, codexSettings } from './settings.ts';

export interface KnownAgent {
  title: string;
  upstream: string;
  /** Its folder in a home, and the variable that can name another. */
  folder: string;
  folderVariable: string;
  /** The files and folders in that one which are the user's instructions and skills. */
  seeded: string[];
  /** The same, elsewhere in the home. */
  seededBeside: string[];
  settings: { file: string; clean(text: string, folder: string, scrub: (text: string) => string): string };
  /** What it talks to when the user signs in to it. */
  signInHosts: string[];
  howToSignIn: string;
}

export const AGENTS = {
  claude: {
    title: 'Claude Code',
    upstream: 'anthropic',
    folder: '.claude',
    folderVariable: 'CLAUDE_CONFIG_DIR',
    seeded: ['CLAUDE.md', 'keybindings.json', 'rules', 'agents', 'commands', 'output-styles', 'hooks', 'skills'],
    seededBeside: [],
    settings: { file: 'settings.json', clean: claudeSettings },
    signInHosts: ['api.anthropic.com:443', 'claude.ai:443', 'platform.claude.com:443'],
    howToSignIn: '/login',
  },
  codex: {
    title: 'Codex',
    upstream: 'openai',
    folder: '.codex',
    folderVariable: 'CODEX_HOME',
    seeded: ['AGENTS.md', 'AGENTS.override.md', 'rules', 'prompts', 'skills'],
    seededBeside: ['.agents/skills'],
    settings: { file: 'config.toml', clean: codexSettings },
    signInHosts: ['auth.openai.com:443', 'chatgpt.com:443', 'api.openai.com:443'],
    howToSignIn: 'a device code',
  },
} satisfies Record<string, KnownAgent>;

export type AgentName = keyof typeof AGENTS;
