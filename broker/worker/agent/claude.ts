import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isObject } from '../../../shared/objects.ts';
import { fromJson, toJson } from '../command.ts';
import { MCP_SERVER } from '../report.ts';
import type { Notes } from './notes.ts';
import type { Recorder } from './recorder.ts';
import { print, type Session } from './run.ts';
import { readHomeJson, writeHomeJson } from './seed.ts';
import { CommandLine, hasTerminal, hookHandler, mcpCommand, NO_TIMEOUT_SECONDS } from './setup.ts';

// The parts of `--output-format stream-json` that are used here; the Claude Agent SDK's types describe all of it.
type Block =
  | { type: 'text'; text: string }
  | { type: 'tool_use'; id: string; name: string; input: unknown }
  | { type: 'tool_result'; tool_use_id: string; is_error?: boolean; content?: string | Block[] };

interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheCreationInputTokens: number;
  cacheReadInputTokens: number;
  costUSD: number;
}

interface Result {
  type: 'result';
  subtype: string;
  is_error: boolean;
  result?: string;
  errors?: string[];
  modelUsage?: Record<string, ModelUsage>;
}

type Event =
  { type: 'assistant' | 'user'; message: { content: string | Block[] }; parent_tool_use_id?: string | null } | Result;

interface Settings {
  disableAllHooks?: boolean;
  hooks?: Record<string, unknown[]>;
  permissions?: { allow?: string[] };
}

const STATE_FILE = '.claude.json';
/** Claude Code remembers a key by its end. */
const KEY_END_CHARS = 20;
/** These call no model and no tool. */
const OWN_COMMANDS = ['auth', 'doctor', 'mcp', 'plugin', 'plugins', 'setup-token', '--help', '-h', '--version', '-v'];

/** Claude Code heeds only the last `--settings`, so the user's are merged into the box's. */
function settingsWith(notes: Notes, isInteractive: boolean, given = '{}'): object {
  const parsed = fromJson(given.trimStart().startsWith('{') ? given : readFileSync(given, 'utf8'), '--settings');
  if (!isObject(parsed)) throw new Error('--settings is not a JSON object.');
  const { hooks: givenHooks = {}, permissions = {}, disableAllHooks } = parsed as Settings;
  // The box needs hooks on, which must not bring back those that the user turned off.
  const hooks = disableAllHooks ? {} : givenHooks;
  const hook = { hooks: [{ ...hookHandler(notes), onFailure: 'block' }] };
  return {
    ...parsed,
    // Outranks a project's own settings.
    disableAllHooks: false,
    // WebFetch would first ask its maker about the domain, and so fail even for a listed host.
    skipWebFetchPreflight: true,
    hooks: {
      ...hooks,
      PreToolUse: [hook, ...(hooks.PreToolUse ?? [])],
      PostToolUse: [hook, ...(hooks.PostToolUse ?? [])],
      // In print mode these are read from the stream, which also has the calls that were refused.
      ...(isInteractive && {
        PostToolUseFailure: [hook, ...(hooks.PostToolUseFailure ?? [])],
        Stop: [{ hooks: [hookHandler(notes, false)] }, ...(hooks.Stop ?? [])],
      }),
    },
    // The task's spec has allowed these tools, and the box asks when one needs an approval.
    permissions: { ...permissions, allow: [...(permissions.allow ?? []), `mcp__${MCP_SERVER}`] },
  };
}

/** Claude Code would ask at each start whether to use the box's placeholder for a key, which is new each time. */
function acceptPlaceholder(): void {
  const key = process.env.ANTHROPIC_API_KEY;
  if (!key) return;
  const customApiKeyResponses = { approved: [key.slice(-KEY_END_CHARS)], rejected: [] };
  // Its first-run screens would only check that its maker can be reached, and offer a sign-in.
  writeHomeJson(STATE_FILE, { ...readHomeJson(STATE_FILE), hasCompletedOnboarding: true, customApiKeyResponses });
}

function textOf(content: string | Block[] = ''): string {
  if (typeof content === 'string') return content;
  return content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
}

/** Claude Code. In print mode it is run with its event stream on, and the output that was asked for is made from that. */
export function claude(command: string[], recorder: Recorder): Session<Event> {
  const line = new CommandLine(command);
  for (const flag of ['--bare', '--safe-mode']) {
    if (line.has(flag)) throw new Error(`${flag} turns hooks off, so tool calls could not be recorded. Leave it out.`);
  }
  const env = {
    // Update checks, telemetry and the list of plugins would only be logged as blocked connections.
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
    CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: process.env.CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT ?? '0',
    MCP_TOOL_TIMEOUT: process.env.MCP_TOOL_TIMEOUT ?? String(NO_TIMEOUT_SECONDS * 1000),
  };
  if (line.startsWith(...OWN_COMMANDS)) return { command, env };
  const isInteractive = hasTerminal() && !line.has('--print', '-p');
  // A file, because the user's settings may be too long or too private for an argument.
  const settingsFile = join(recorder.notes.folder, 'settings.json');
  writeFileSync(settingsFile, toJson(settingsWith(recorder.notes, isInteractive, line.take('--settings').at(-1))));
  const servers = JSON.stringify({ mcpServers: { [MCP_SERVER]: mcpCommand() } });
  const setup = ['--mcp-config', servers, '--settings', settingsFile];
  if (!isInteractive) return { ...inPrintMode(line, setup, recorder), env };
  acceptPlaceholder();
  return { command: line.withFirst(...setup), env };
}

function inPrintMode(line: CommandLine, setup: string[], recorder: Recorder): Session<Event> {
  const format = line.take('--output-format').at(-1) ?? 'text';
  if (!['text', 'json', 'stream-json'].includes(format)) {
    throw new Error('--output-format must be text, json or stream-json.');
  }
  const wantsEveryEvent = format === 'json' && line.has('--verbose');

  const running = new Map<string, { name: string; input: unknown }>();
  const counted = new Map<string, ModelUsage>();
  const everyEvent: string[] = [];
  let last: { result: Result; json: string } | undefined;

  async function readBlock(block: Block, speaker: 'agent' | 'subagent' | undefined) {
    if (block.type === 'text' && speaker) await recorder.message(block.text, speaker);
    if (block.type === 'tool_use') running.set(block.id, block);
    if (block.type !== 'tool_result') return;
    const call = running.get(block.tool_use_id);
    running.delete(block.tool_use_id);
    if (call && block.is_error) {
      await recorder.toolUse(block.tool_use_id, call.name, call.input, { ok: false, error: textOf(block.content) });
    }
  }

  /** Each result carries running totals, which start again when the conversation is cleared. */
  async function count(model: string, usage: ModelUsage) {
    const earlier = counted.get(model);
    counted.set(model, usage);
    const fields = [
      'inputTokens',
      'outputTokens',
      'cacheCreationInputTokens',
      'cacheReadInputTokens',
      'costUSD',
    ] as const;
    const goesOn = earlier && fields.every((field) => usage[field] >= earlier[field]);
    const [input, output, cacheWrite, cacheRead, dollars = 0] = fields.map((f) => usage[f] - (goesOn ? earlier[f] : 0));
    if (!(input || output || cacheWrite || cacheRead || dollars)) return;
    const cents = Number((dollars * 100).toFixed(6));
    await recorder.cost({ cents, what: 'Claude Code', model, tokens: { input, output, cacheWrite, cacheRead } });
  }

  return {
    command: line.with('--print', '--verbose', '--output-format', 'stream-json', ...setup),
    async read(event, json) {
      if (event.type === 'result') {
        last = { result: event, json };
        for (const [model, usage] of Object.entries(event.modelUsage ?? {})) await count(model, usage);
      } else if ((event.type === 'assistant' || event.type === 'user') && Array.isArray(event.message.content)) {
        const speaker = event.parent_tool_use_id ? 'subagent' : 'agent';
        for (const block of event.message.content) await readBlock(block, event.type === 'user' ? undefined : speaker);
      }
      if (format === 'stream-json') await print(json);
      if (wantsEveryEvent) everyEvent.push(json);
    },
    async end() {
      if (!last) return;
      const { result, errors, subtype, is_error: failed } = last.result;
      const text = result?.replace(/\n$/, '') ?? `Error: ${errors?.join('\n') || subtype}`;
      if (format === 'text') await print(text);
      if (format === 'json') await print(wantsEveryEvent ? `[${everyEvent.join(',')}]` : last.json);
      // Claude Code says why only on standard output, and a task's error is its last line on standard error.
      if (failed) process.stderr.write(`Claude Code failed. ${text}\n`);
    },
  };
}
