import { sha256 } from '../../shared/hash.ts';
import { KIB, LARGE_BODY_BYTES } from '../../shared/limits.ts';
import type { ReportedResult } from './api.ts';
import { toJson } from './command.ts';
import type { Connection } from './connection.ts';

/** More is kept of what an agent did than of what it read. */
const INPUT_BYTES = 16 * KIB;
const OUTPUT_BYTES = 4 * KIB;
/** Leaves room in a request for the fields beside the value. */
const SENDABLE_BYTES = LARGE_BODY_BYTES - 64 * KIB;

/** The name of `boxlog mcp` in an agent's settings. */
export const MCP_SERVER = 'boxlog';

/** Whether an agent's tool is one of `boxlog mcp`, whose calls the box logs itself. */
export function isBoxTool(tool: string): boolean {
  return tool.startsWith(`mcp__${MCP_SERVER}__`);
}

/** Stands for a text that is too large to send. It has no excerpt: only the broker knows where a cut is safe. */
export function fingerprint(text: string) {
  return { truncated: true, bytes: Buffer.byteLength(text), sha256: sha256(text) };
}

function sendable(value: unknown): unknown {
  const json = toJson(value);
  return Buffer.byteLength(json) > SENDABLE_BYTES ? fingerprint(json) : value;
}

// Values go to the broker whole, and it clips them after it has scrubbed them. A cut made here could fall inside a
// secret, and the broker would not know the first part for what it is.

export async function reportCall(box: Connection, key: string, tool: string, input: unknown): Promise<void> {
  await box.send('/report/call', toJson({ key, tool, input: sendable(input ?? {}), clipBytes: INPUT_BYTES }));
}

export async function reportResult(box: Connection, key: string, { ok, output, error }: ReportedResult): Promise<void> {
  const cause = sendable(error);
  const result = { ok, output: sendable(output), error: cause === error ? error : toJson(cause) };
  await box.send('/report/result', toJson({ key, ...result, clipBytes: OUTPUT_BYTES }));
}
