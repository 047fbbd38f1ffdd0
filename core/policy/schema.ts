// The fields of policy.json. To add one, give it a schema with a default here, and read it from `Policy.current`.

import * as z from 'zod/mini';
import { parseHosts } from '../../shared/hosts.ts';
import {
  BUDGET_CENTS,
  MODEL_BUDGET_CENTS,
  STEP_BYTES,
  TASK_DISK_BYTES,
  TASK_MEMORY_BYTES,
  TASK_PROCESSES,
  TOTAL_BYTES,
} from '../../shared/limits.ts';

/** A price above this is surely in the wrong unit. */
const MOST_DOLLARS = 1e9;

/** US dollars for a million tokens. */
const dollars = z.number().check(z.minimum(0), z.maximum(MOST_DOLLARS));

const price = z.strictObject({
  input: dollars,
  output: dollars,
  cacheRead: z.optional(dollars),
  cacheWrite: z.optional(dollars),
});

/** In `launchers.hosts`, stands for every public host. */
export const ANY_PUBLIC_HOST = '*';
const LIVE_TASKS = 10;

const cents = z.number().check(z.minimum(0));
const count = z.int().check(z.minimum(1));
const names = (name = z.string()) => z._default(z.array(name.check(z.minLength(1))), () => []);
/** Names are trimmed only in lists that restrict, where a stray space would leave something open. */
const trimmed = z.string().check(z.trim());

function isHost(text: string): boolean {
  try {
    return text === ANY_PUBLIC_HOST || parseHosts([text]).length === 1;
  } catch {
    return false;
  }
}

/** Editors show these words, from the JSON Schema. */
function about<T extends z.ZodMiniType>(description: string, schema: T): T {
  z.globalRegistry.add(schema as z.ZodMiniType, { description });
  return schema;
}

const launchers = z.strictObject({
  liveTasks: about('How many live tasks each launcher may have.', z._default(z.int().check(z.minimum(0)), LIVE_TASKS)),
  budgetCents: z._default(cents, BUDGET_CENTS),
  modelBudgetCents: z._default(cents, MODEL_BUDGET_CENTS),
  timeoutSeconds: about(
    'If set, every task of a launcher has a timeout of at most this.',
    z.optional(z.number().check(z.positive())),
  ),
  quota: z.prefault(
    z.strictObject({ stepBytes: z._default(count, STEP_BYTES), totalBytes: z._default(count, TOTAL_BYTES) }),
    {},
  ),
  limits: z.prefault(
    z.strictObject({
      diskBytes: z._default(count, TASK_DISK_BYTES),
      memoryBytes: z._default(count, TASK_MEMORY_BYTES),
      processes: z._default(count, TASK_PROCESSES),
    }),
    {},
  ),
  tools: about('Names or globs.', names()),
  upstreams: names(),
  modelTools: names(),
  workspace: z._default(z.union([z.string(), z.array(z.string())], 'must be a name or a list of names'), () => []),
  hosts: about(
    'The hosts that may be listed. "*" is any public host. Only an exact name:port allows a private address.',
    z._default(z.array(z.string().check(z.refine(isHost, 'must be *, a name, name:port or *.domain'))), () => [
      ANY_PUBLIC_HOST,
    ]),
  ),
  publish: about(
    'The ports under 1024 that may be published.',
    z._default(z.array(z.int().check(z.minimum(1))), () => []),
  ),
  uid: about(
    "The uids besides their own that may own an external task's socket.",
    z._default(z.array(z.int().check(z.minimum(0))), () => []),
  ),
  record: about(
    'false lets that part of the record be turned off.',
    z.prefault(z.strictObject({ content: z._default(z.boolean(), true), programs: z._default(z.boolean(), true) }), {}),
  ),
});

export const policySchema = z.strictObject({
  $schema: z.optional(z.string()),
  alwaysAskCents: about('A tool call that costs more asks a person, whatever the budget.', z.optional(cents)),
  dailyCents: about(
    'For an app, an upstream or a person: what may be spent in a UTC day before the box asks.',
    z._default(z.record(trimmed, cents), () => ({})),
  ),
  shadow: about('Tools, by name or glob, whose every call asks first.', names(trimmed)),
  deny: about('Tools, by name or glob, that are refused.', names(trimmed)),
  launchers: about("The most that a launcher's spec may ask for.", z.prefault(launchers, {})),
  decoys: about(
    "Put a made-up key in each confined task's home, and undo a task that sends it out.",
    z._default(z.boolean(), false),
  ),
  prices: about(
    'By model, in US dollars for a million tokens.',
    z._default(z.record(z.string(), price), () => ({})),
  ),
  archiveBytes: about('Archive the log whenever log.jsonl has grown to this size.', z.optional(count)),
});

export type PolicyFields = z.output<typeof policySchema>;
export type LauncherLimits = PolicyFields['launchers'];
