import { parseArgs } from 'node:util';
import { messageOf } from '../../../shared/errors.ts';
import { MIB } from '../../../shared/limits.ts';
import { isObject } from '../../../shared/objects.ts';
import { failureInTranscript } from '../agent/codex-transcript.ts';
import { Notes } from '../agent/notes.ts';
import { logMessage } from '../agent/recorder.ts';
import { BrokerApi } from '../api.ts';
import { connect, fromJson, readInput, runCommand } from '../command.ts';
import { isBoxTool, reportCall, reportResult } from '../report.ts';

const HELP = `Usage: boxlog hook [options]

A hook for Claude Code and Codex that records their own tool calls, from inside a task.
It reads one hook event as JSON on standard input:

  PreToolUse          logs a tool.call; if that fails, exits 2, so the tool does not run
  PostToolUse         logs its tool.result
  PostToolUseFailure  logs its tool.result, with the error

Other events are ignored. \`boxlog run --agent claude|codex\` sets this up for you.

Options:
  --timeout SECONDS  give up and exit 2 after this long; keep it under the agent's own
                     timeout for hooks (default: 20)
  --notes FOLDER     for boxlog agent: where to note the calls that have no result yet;
                     with this, Stop logs the agent's last message
  -h, --help         show this help
`;

/** The one exit code that stops a tool. After any other, and after a hook's timeout, an agent goes ahead. */
const BLOCK = 2;
/** Enough to outlast a broker's restart. */
const RETRY_MS = 3000;
const EVENT_BYTES = 256 * MIB;

function stringField(event: Record<string, unknown>, name: string): string {
  const value = event[name];
  if (typeof value !== 'string') throw new Error(`The hook's input has no ${name}.`);
  return value;
}

async function record(notesFolder: string | undefined): Promise<void> {
  const box = connect({ retryMs: RETRY_MS });
  const notes = notesFolder === undefined ? undefined : new Notes(notesFolder);
  const event = fromJson(await readInput(EVENT_BYTES), "The hook's input");
  if (!isObject(event)) throw new Error("The hook's input is not a JSON object.");
  const name = stringField(event, 'hook_event_name');
  if (name === 'UserPromptSubmit' && notes && typeof event.model === 'string') notes.model = event.model;
  if (name === 'Stop' && notes && typeof event.last_assistant_message === 'string') {
    await logMessage(new BrokerApi(box), event.last_assistant_message, 'agent');
  }
  if (!['PreToolUse', 'PostToolUse', 'PostToolUseFailure'].includes(name)) return;
  const tool = stringField(event, 'tool_name');
  if (isBoxTool(tool)) return;

  const key = stringField(event, 'tool_use_id');
  if (name === 'PreToolUse') {
    await reportCall(box, key, tool, event.tool_input);
    notes?.open(key);
  } else {
    const error = name === 'PostToolUse' ? await codexFailure(event, key) : stringField(event, 'error');
    await reportResult(box, key, { ok: error === undefined, output: event.tool_response, error });
    notes?.close(key);
  }
}

function codexFailure({ turn_id, transcript_path }: Record<string, unknown>, key: string) {
  // Only Codex's events have a turn_id.
  return turn_id && typeof transcript_path === 'string' ? failureInTranscript(transcript_path, key) : undefined;
}

runCommand(
  HELP,
  async (args) => {
    const { values } = parseArgs({
      args,
      options: { timeout: { type: 'string', default: '20' }, notes: { type: 'string' } },
    });
    const seconds = Number(values.timeout);
    if (!(seconds > 0)) throw new Error('--timeout must be a number of seconds above 0.');
    const deadline = new Promise((_, reject) => {
      setTimeout(() => reject(new Error(`No answer in ${seconds} seconds.`)), seconds * 1000).unref();
    });
    await Promise.race([record(values.notes), deadline]).catch((error) => {
      throw new Error(`boxlog could not record this tool use. ${messageOf(error)}`);
    });
  },
  BLOCK,
);
