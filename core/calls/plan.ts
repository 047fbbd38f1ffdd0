import type { Approval } from '../../shared/events.ts';
import { parseWithBigints } from '../../shared/json/bigints.ts';
import { WrittenJson } from '../../shared/json/write.ts';
import { CALL_INPUT_PARTS, JSON_DEPTH, KIB } from '../../shared/limits.ts';
import type { Request } from '../../shared/link/messages.ts';
import { scrubAndClip, truncated } from '../../shared/truncate.ts';
import type { LoadedTool } from '../apps/load.ts';
import { describeThrown } from '../apps/thrown.ts';
import type { LiveTask } from '../state/live-task.ts';
import { type ParseOptions, parseInSlices } from '../system/json/parse-in-slices.ts';
import type { Claim } from './claim.ts';
import type { ScrubbedJson } from './scrubbed-json.ts';

export type CallRequest = Extract<Request, { op: 'call' }>;

export interface Call extends Pick<CallRequest, 'key' | 'tool' | 'digest' | 'masks'> {
  /** Its input as it is logged. */
  logged: ScrubbedJson;
  /** The JSON that the tool gets, if the logged input hides credentials. */
  real?: Buffer;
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
const DETAIL_BYTES = 2000;

export function isAmount(cents: unknown): cents is number {
  return typeof cents === 'number' && Number.isFinite(cents) && cents >= 0;
}

/** Rejects if the bytes are not JSON, or have too many parts. */
export function parseInput(json: Buffer, claim: Claim, options?: ParseOptions): Promise<unknown> {
  const roomFor = (parts: number) => claim.take(parts);
  return parseInSlices(json, { parts: CALL_INPUT_PARTS, depth: JSON_DEPTH, roomFor, ...options });
}

/** Rejects as `parseInput` does. */
export async function planCall(tool: LoadedTool, inputJson: Buffer, claim: Claim): Promise<Plan> {
  let hasLongNumber = false;
  const onLongNumber = () => {
    hasLongNumber = true;
  };
  let input = await parseInput(inputJson, claim, { onLongNumber });
  try {
    tool.checkInput(input);
    // The schema's checks take no bigint, but the tool must get the number that the log and an approval show.
    if (hasLongNumber) {
      // Frees the first reading while the second is built.
      input = undefined;
      input = await parseInput(inputJson, claim, { parse: parseWithBigints });
    }
    const cents = tool.definition.cost ? await tool.definition.cost(input) : 0;
    if (!isAmount(cents)) throw new Error("The tool's cost for this input is not a finite number of zero or more.");
    return { tool, input, cents };
  } catch (error) {
    return { tool, input, cents: 0, problem: describeThrown(error) };
  }
}

/** The question can be judged without these, so a tool that fails to give them does not stop it. */
export async function detailsOf({ tool, input }: Plan, task: LiveTask): Promise<{ payee?: string; purpose?: string }> {
  // A tool often takes them from its input, whose size the task chooses.
  const cut = (text?: string) => (text ? scrubAndClip(String(text), DETAIL_BYTES, task.scrubber) : undefined);
  try {
    const { payee, purpose } = (await tool.definition.approval?.(input)) ?? {};
    return { payee: cut(payee), purpose: cut(purpose) };
  } catch {
    return {};
  }
}

/** The call as an approval shows it, given its logged input. */
export function callToShow({ key, tool, digest }: Call, input: Buffer): Approval['call'] {
  const text = input.toString();
  return {
    key,
    tool,
    input: input.length <= SHOWN_INPUT_BYTES ? new WrittenJson(text) : truncated(text, SHOWN_INPUT_BYTES / 4),
    digest,
  };
}
