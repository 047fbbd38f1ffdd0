import { PassThrough } from 'node:stream';
import { parseArgs } from 'node:util';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { LARGE_BODY_BYTES } from '../../../shared/limits.ts';
import { connect, runCommand } from '../command.ts';
import { mcpServer } from '../mcp.ts';

const HELP = `Usage: boxlog mcp [--wait]

An MCP server on standard input and output, for an agent inside a task. It offers the task's
tools, and ask_person for a yes or no from whoever runs the box. The agent must pass
BOX_SOCKET on to it. \`boxlog run --agent claude|codex\` sets this up for you.

Outside a task, \`boxlog mcp --log\` lets your own agent read the record.

Options:
  --wait      wait for a person however long it takes, rather than tell the agent to call again
  -h, --help  show this help
`;

/**
 * The transport closes on a longer message. This is above the broker's limit, so that the agent gets the broker's
 * refusal and keeps its connection.
 */
const MESSAGE_BYTES = 4 * LARGE_BODY_BYTES;
/** How long answers may still go out once the input has ended, for a script that pipes its requests in. */
const LAST_ANSWERS_MS = 1000;

runCommand(HELP, async (args) => {
  const { values } = parseArgs({ args, options: { wait: { type: 'boolean', default: false } } });
  const box = connect();
  // The transport would drop the answers that are under way as soon as its input ended.
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const transport = new StdioServerTransport(input, process.stdout, { maxBufferSize: MESSAGE_BYTES });
  serveStdio(() => mcpServer(box, values.wait), { transport });
  // The client has gone. Nothing else would end a call that waits for a person.
  process.stdin.on('end', () => setTimeout(() => process.exit(), LAST_ANSWERS_MS).unref());
});
