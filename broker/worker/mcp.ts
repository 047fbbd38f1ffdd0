import { isDeepStrictEqual } from 'node:util';
import { type CallToolResult, Server, type Tool } from '@modelcontextprotocol/server';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, Refusal } from '../../shared/errors.ts';
import { mayBeRounded, parseWithBigints, stringifyWithBigints } from '../../shared/json/bigints.ts';
import type { Connection } from './connection.ts';
import { freshKey } from './keys.ts';
import { type Offer, offersOf } from './mcp-tools.ts';
import { MCP_SERVER } from './report.ts';

/** Clients give up on a request that shows no progress, the SDK's after a minute. */
const PROGRESS_MS = 10_000;
/** Ten times the approvals that a task can have pending. */
const OPEN_CALLS = 1000;
/** The box gives these only to a call that it has not begun. */
const NEVER_RAN = ['bad_request', 'too_large', 'over_quota', 'too_many_pending'];

const ASK: Tool = {
  name: 'ask_person',
  description: 'Ask the person who oversees this task a yes-or-no question. The answer is "approved" or "denied".',
  inputSchema: {
    type: 'object',
    properties: {
      question: { type: 'string', description: 'What you want to do and why, clear without any other context' },
      costCents: { type: 'number', minimum: 0, description: 'What it would cost, in US cents' },
      payee: { type: 'string', description: 'Who would be paid' },
      purpose: { type: 'string', description: 'What the money is for' },
    },
    required: ['question'],
  },
};

const PENDING = 'No one has answered yet. Call this tool again with the same arguments to go on waiting.';

interface Answer {
  pending?: true;
  approved?: boolean;
  ok?: boolean;
  output?: unknown;
  error?: string;
}

function reply(text: string, isError = false): CallToolResult {
  return { content: [{ type: 'text', text }], isError };
}

/** The client or the SDK has parsed the arguments into doubles, so an id of that size may be another id by now. */
function refuseRounded(name: string, value: unknown): unknown {
  if (typeof value !== 'number' || !mayBeRounded(value)) return value;
  const problem = `The argument ${JSON.stringify(name)} is too large a number to arrive exactly. Pass it as a string.`;
  throw new Refusal('bad_request', problem);
}

function replyTo({ pending, approved, ok, output = null, error = '' }: Answer): CallToolResult {
  if (pending) return reply(PENDING, true);
  if (approved !== undefined) return reply(approved ? 'approved' : 'denied');
  return ok ? reply(typeof output === 'string' ? output : stringifyWithBigints(output)) : reply(error, true);
}

/**
 * An MCP server with the task's tools and `ask_person`.
 *
 * MCP has no idempotency key, so a call is known by its tool and arguments: until its outcome has been handed to the
 * client, the same call again is a retry, and is sent with the same key. With `wait`, a pending approval is waited out.
 */
export function mcpServer(box: Connection, wait: boolean): Server {
  const server = new Server({ name: MCP_SERVER, version: manifest.version }, { capabilities: { tools: {} } });
  const offers = async (): Promise<Offer[]> => offersOf(JSON.parse(await box.send('/tools')), ASK.name);
  const open = new Map<string, { name: string; args: Record<string, unknown> }>();

  /** Finds the call that this one repeats, or opens a new one. */
  function openCall(call: { name: string; args: Record<string, unknown> }) {
    for (const [key, earlier] of open) if (isDeepStrictEqual(earlier, call)) return { key, isNew: false, ...earlier };
    if (open.size >= OPEN_CALLS) throw new Error(`${OPEN_CALLS} calls are unfinished. Repeat those first.`);
    const key = freshKey();
    open.set(key, call);
    return { key, isNew: true, ...call };
  }

  async function send({ key, name, args }: ReturnType<typeof openCall>, signal: AbortSignal): Promise<Answer> {
    const offer = (await offers()).find(({ listing }) => listing.name === name);
    const asks = !offer && name === ASK.name;
    const input = offer ? offer.inputOf(args) : args;
    const path = asks ? '/ask' : '/call';
    const body = JSON.stringify(asks ? { ...args, key } : { tool: offer?.tool ?? name, input, key }, refuseRounded);
    return wait ? box.decide(path, body, { signal }) : parseWithBigints(await box.send(path, body, { signal }));
  }

  server.setRequestHandler('tools/list', async () => {
    const tools = (await offers()).map(({ listing }) => listing);
    return { tools: tools.some(({ name }) => name === ASK.name) ? tools : [...tools, ASK] };
  });

  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    const { signal } = mcpReq;
    const progressToken = mcpReq._meta?.progressToken;
    let progress = 0;
    const ticker = setInterval(() => {
      if (progressToken === undefined) return;
      void mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: ++progress } });
    }, PROGRESS_MS);
    let newKey: string | undefined;
    try {
      const call = openCall({ name: params.name, args: params.arguments ?? {} });
      if (call.isNew) newKey = call.key;
      const answer = await send(call, signal);
      if (!answer.pending && !signal.aborted) open.delete(call.key);
      return replyTo(answer);
    } catch (error) {
      // Any other call stays open, since after a lost answer the tool may have run.
      if (newKey && error instanceof Refusal && NEVER_RAN.includes(error.code)) open.delete(newKey);
      return reply(messageOf(error), true);
    } finally {
      clearInterval(ticker);
    }
  });

  return server;
}
