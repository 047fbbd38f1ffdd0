import { readFileSync } from 'node:fs';
import type { Tokens } from '../../../shared/events.ts';
import { isObject } from '../../../shared/objects.ts';
import { freshKey } from '../keys.ts';
import { MCP_SERVER } from '../report.ts';
import { withoutNews } from './codex-news.ts';
import type { Notes } from './notes.ts';
import type { Recorder } from './recorder.ts';
import { print, type Session } from './run.ts';
import { CommandLine, hasTerminal, hookHandler, mcpCommand, NO_TIMEOUT_SECONDS } from './setup.ts';

// The parts of `codex exec --json` that are used here; codex-rs/exec/src/exec_events.rs describes all of it.
type Item =
  { type: 'agent_message'; text: string } | { type: 'error'; message: string } | { type: 'web_search'; query: string };

interface Usage {
  /** Includes what was read from and written to the cache. */
  input_tokens: number;
  cached_input_tokens: number;
  cache_write_input_tokens?: number;
  output_tokens: number;
}

type Event =
  | { type: 'item.completed'; item: Item }
  | { type: 'turn.completed'; usage: Usage }
  | { type: 'turn.failed'; error: { message: string } }
  | { type: 'error'; message: string };

/** Settings that the user's own override. */
const DEFAULTS = [
  // These three would only be logged as blocked connections.
  'analytics.enabled=false',
  'features.plugins=false',
  'check_for_update_on_startup=false',
  // A login shell sets a PATH of its own, without the task's boxlog and node.
  'allow_login_shell=false',
];

/** Under `codex exec`, no one is there to answer. */
const NEVER_ASK = 'approval_policy="never"';
/** These call no model and no tool. */
const OWN_COMMANDS = ['login', 'logout', 'mcp', 'features', 'completion', 'help', '--help', '-h', '--version', '-V'];

/** Codex offers the model a web search unasked, and the box refuses such a request unless the task may search. */
function webSearchOff(): string[] {
  return process.env.BOX_MODEL_TOOLS?.split(',').includes('web_search') ? [] : ['web_search="disabled"'];
}

/** Without it Codex skips, and does not say so, any hook that no one has reviewed in its terminal interface. */
const TRUST_HOOKS = '--dangerously-bypass-hook-trust';

/** An inline TOML value. JSON's strings, numbers and booleans are TOML's too. */
function toml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toml).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, field]) => `${name}=${toml(field)}`)}}`;
}

/** The box adds the user `box-<task>` to the /etc/passwd of a confined task, and to no other. */
function isConfined(): boolean {
  return readFileSync('/etc/passwd', 'utf8').includes(`box-${process.env.BOX_TASK}:`);
}

const SANDBOX_MODE = /^\s*sandbox_mode\s*=/;

/**
 * Codex's own sandbox needs a user namespace, which a confined task may not make, so every command would fail.
 * There the task's confinement takes its place. It allows what `workspace-write` does, and can't be made read-only.
 * Codex starts no sandbox for a profile that allows everything. `danger-full-access` would do that too, but it also
 * turns a web search of OpenAI's cache into one of the live web.
 */
function withoutOwnSandbox(line: CommandLine, config: string[]): string[] {
  const modes = [...config.filter((setting) => SANDBOX_MODE.test(setting)), ...line.take('--sandbox', '-s')];
  if (modes.at(-1)?.includes('read-only')) {
    throw new Error(
      "Codex's read-only sandbox can't run in a task. Leave it out: no change is real until you keep it.",
    );
  }
  return [
    ...config.filter((setting) => !SANDBOX_MODE.test(setting)),
    'default_permissions="boxlog"',
    'permissions.boxlog={filesystem={":root"="write"},network={enabled=true}}',
  ];
}

function settings(notes: Notes, isInteractive: boolean): Record<string, unknown> {
  const hooks = [{ hooks: [hookHandler(notes)] }];
  const base_url = process.env.OPENAI_BASE_URL;
  return {
    'features.hooks': true,
    'hooks.UserPromptSubmit': hooks,
    'hooks.PreToolUse': hooks,
    'hooks.PostToolUse': hooks,
    ...(isInteractive && { 'hooks.Stop': [{ hooks: [hookHandler(notes, false)] }] }),
    [`mcp_servers.${MCP_SERVER}`]: {
      ...mcpCommand(),
      env_vars: ['BOX_SOCKET'],
      required: true,
      tool_timeout_sec: NO_TIMEOUT_SECONDS,
      // The task's spec has allowed these tools, and the box asks when one needs an approval.
      default_tools_approval_mode: 'approve',
    },
    // The built-in provider reads neither variable, and would try a WebSocket first.
    ...(base_url && {
      model_provider: 'boxlog',
      'model_providers.boxlog': { name: 'boxlog', base_url, env_key: 'OPENAI_API_KEY', wire_api: 'responses' },
    }),
  };
}

function tokensOf(usage: Usage): Tokens {
  const { cached_input_tokens: cacheRead, cache_write_input_tokens: cacheWrite = 0, output_tokens: output } = usage;
  return { input: Math.max(usage.input_tokens - cacheRead - cacheWrite, 0), output, cacheWrite, cacheRead };
}

/** Codex. `codex exec` is run with its event stream on, and the output that was asked for is made from that. */
export function codex(command: string[], recorder: Recorder): Session<Event> {
  const line = new CommandLine(command);
  if (line.startsWith(...OWN_COMMANDS)) return { command };
  const isInteractive = !line.has('exec', 'e');
  if (isInteractive && !hasTerminal())
    throw new Error('This task has no terminal, so run Codex as: codex exec "PROMPT"');
  const disabled = line.take('--disable');
  if (disabled.includes('hooks')) throw new Error('Without hooks, tool calls could not be recorded. Leave them on.');
  const wantsJson = line.has('--json', '--experimental-json');
  const own = Object.entries(settings(recorder.notes, isInteractive)).map(([name, value]) => `${name}=${toml(value)}`);
  // The last value of a setting wins.
  const asked = [
    ...DEFAULTS,
    ...(isInteractive ? [] : [NEVER_ASK]),
    ...webSearchOff(),
    ...line.take('--config', '-c'),
    ...own,
  ];
  const config = isConfined() ? withoutOwnSandbox(line, asked) : asked;
  const setup = [
    ...(line.has(TRUST_HOOKS) ? [] : [TRUST_HOOKS]),
    ...disabled.flatMap((feature) => ['--disable', feature]),
    ...config.flatMap((setting) => ['--config', setting]),
  ];
  if (isInteractive) return { command: line.withFirst(...setup), env: withoutNews() };
  let answer: string | undefined;

  function tell(problem: string) {
    if (!wantsJson && !problem.includes(TRUST_HOOKS)) process.stderr.write(`${problem}\n`);
  }

  async function readItem(item: Item) {
    if (item.type === 'agent_message') {
      answer = item.text;
      await recorder.message(item.text);
    } else if (item.type === 'web_search') {
      // The model's service runs it, so no hook sees it.
      await recorder.toolUse(freshKey(), item.type, { query: item.query }, { ok: true });
    } else if (item.type === 'error') {
      tell(`warning: ${item.message}`);
    }
  }

  return {
    command: line.with(...(wantsJson ? [] : ['--json']), ...setup),
    async read(event, json) {
      if (event.type === 'item.completed') {
        await readItem(event.item);
      } else if (event.type === 'turn.completed') {
        const { model } = recorder.notes;
        await recorder.cost({ cents: 0, what: 'Codex (it reports no price)', model, tokens: tokensOf(event.usage) });
      } else if (event.type === 'turn.failed') {
        answer = undefined;
        tell(`Codex failed. ${event.error.message}`);
      } else if (event.type === 'error') {
        tell(`ERROR: ${event.message}`);
      }
      if (wantsJson) await print(json);
    },
    async end() {
      if (!wantsJson && answer !== undefined) await print(answer);
    },
  };
}
