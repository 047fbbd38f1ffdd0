import { hash } from 'node:crypto';
import { parseJson } from '../../shared/json/parse.ts';
import { JsonWriter, WrittenJson } from '../../shared/json/write.ts';
import { CALL_INPUT_PARTS, JSON_DEPTH, KIB } from '../../shared/limits.ts';
import type { Request } from '../../shared/link/messages.ts';
import { truncated } from '../../shared/truncate.ts';
import type { LoadedTool } from '../apps/load.ts';
import { describeThrown } from '../apps/thrown.ts';
import { parseInSlices } from '../system/json/parse-in-slices.ts';
import type { Vault } from '../vault/vault.ts';

export type CallRequest = Extract<Request, { op: 'call' }>;

/** A call with its input, which is scrubbed JSON. */
export interface Call extends Omit<CallRequest, 'op'> {
  input: Buffer;
}

/** What running a call would take. With a `problem` the tool is not run, and the call fails at no cost. */
export interface Plan {
  tool: LoadedTool;
  input: unknown;
  cents: number;
  problem?: string;
}

/** An approval holds a larger input only in part, or asking would spend the task's quota twice. */
const SHOWN_INPUT_BYTES = 16 * KIB;
const DETAIL_CHARS = 2000;

export function isAmount(cents: unknown): cents is number {
  return typeof cents === 'number' && Number.isFinite(cents) && cents >= 0;
}

/** Rejects if the input is not JSON, or has too many parts. */
export async function planCall(tool: LoadedTool, inputJson: Buffer): Promise<Plan> {
  const input = await parseInSlices(inputJson, { parts: CALL_INPUT_PARTS, depth: JSON_DEPTH });
  try {
    tool.checkInput(input);
    const cents = tool.definition.cost ? await tool.definition.cost(input) : 0;
    if (!isAmount(cents)) throw new Error("The tool's cost for this input is not a finite number of zero or more.");
    return { tool, input, cents };
  } catch (error) {
    return { tool, input, cents: 0, problem: describeThrown(error) };
  }
}

/** The question can be judged without these, so a tool that fails to give them does not stop it. */
export async function detailsOf({ tool, input }: Plan, vault: Vault): Promise<{ payee?: string; purpose?: string }> {
  // A tool often takes them from its input, whose size the task chooses.
  const cut = (text?: string) => (text ? vault.scrubber.scrubAndCut(String(text), DETAIL_CHARS) : undefined);
  try {
    const { payee, purpose } = (await tool.definition.approval?.(input)) ?? {};
    return { payee: cut(payee), purpose: cut(purpose) };
  } catch {
    return {};
  }
}

/** The input for a line that is written in this turn of the event loop, with its numbers exact. */
export function inputToLog({ input, version }: Call, vault: Vault): unknown {
  return version === vault.version ? new WrittenJson(input.toString()) : parseJson(input.toString());
}

export function inputToShow(call: Call, vault: Vault): unknown {
  if (call.input.length <= SHOWN_INPUT_BYTES) return inputToLog(call, vault);
  return truncated(new JsonWriter(vault.scrubber).write(inputToLog(call, vault)), SHOWN_INPUT_BYTES / 4);
}

/** Any change to key, tool, input or cost makes another id, so one approval covers exactly one call. */
export function budgetApprovalId(task: string, { key, tool, digest }: Call, cents: number): string {
  return `${task}.budget.${tool}:${hash('sha256', JSON.stringify([key, tool, digest, cents])).slice(0, 16)}`;
}
