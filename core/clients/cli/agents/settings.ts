// What of an agent's settings goes into a task. These files can hold credentials, and commands that fetch them.
import { isObject } from '../../../../shared/objects.ts';
import { isSecretName } from '../../../../shared/scrub/names.ts';

/** About signing in, or about what a task cannot have: Claude Code's own sandbox, and plugins that are not seeded. */
const CLAUDE_LEFT_OUT =
  /Helper$|^(aws|gcp|forceLogin)|^(headers|sandbox|mcpServers|enabledPlugins|extraKnownMarketplaces)$/;
/** Variables that choose another way to the model than the box's. */
const OTHER_ROUTE = /^CLAUDE_CODE_(USE|SKIP)_/;

/** A secret can have any name, so only a variable that is plainly none is kept: a small number, a flag or a model. */
const isPlainVariable = ([name, value]: [string, unknown]): boolean =>
  !OTHER_ROUTE.test(name) && (/^(\d{1,7}|true|false)$/.test(String(value)) || name.endsWith('_MODEL'));

/** Claude Code's settings.json. `folder` is where it lies, which commands in it may name. */
export function claudeSettings(text: string, folder: string, scrub: (text: string) => string): string {
  const settings = JSON.parse(text.trim() || '{}', (name, value) => {
    if (CLAUDE_LEFT_OUT.test(name) || (isSecretName(name) && typeof value === 'string' && !/TOKENS/.test(name))) return;
    if (name === 'env' && isObject(value)) return Object.fromEntries(Object.entries(value).filter(isPlainVariable));
    return typeof value === 'string' ? scrub(value.replaceAll(`${folder}/`, '$HOME/.claude/')) : value;
  });
  return JSON.stringify(settings, undefined, 2);
}

const CODEX_KEPT =
  /^(model|review_model|model_(reasoning_\w+|verbosity|context_window|auto_compact_token_limit)|personality|approval_policy|file_opener|hide_agent_reasoning|show_raw_agent_reasoning|project_doc_\w+)$/;
/** A whole setting on one line: a word, a number, or a list of words. */
const SIMPLE_SETTING = /^\s*"?([\w-]+)"?\s*=\s*("[\w .:/-]*"|'[\w .:/-]*'|\w+|\[[\w .,"'-]*\])\s*(#.*)?$/;

/** Codex's config.toml: the simple settings of the model and of the interface. Tables of servers and providers hold keys. */
export function codexSettings(text: string): string {
  const kept: string[] = [];
  let table = '';
  for (const line of text.replace(/"""[\s\S]*?"""|'''[\s\S]*?'''/g, '!').split(/\r?\n/)) {
    const header = /^\s*\[(.*)\]\s*(#.*)?$/.exec(line)?.[1]?.trim();
    table = header ?? table;
    if (header === 'tui') kept.push('[tui]');
    const [, name, value] = SIMPLE_SETTING.exec(line) ?? [];
    if (name && (table === 'tui' || (table === '' && CODEX_KEPT.test(name)))) kept.push(`${name} = ${value}`);
  }
  return `${kept.join('\n')}\n`;
}
