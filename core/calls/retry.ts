import type { EventOf } from '../../shared/events.ts';
import { parseStored } from '../../shared/json/parse.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { MASK } from '../../shared/scrub/scrubber.ts';
import { sha256 } from '../../shared/truncate.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { CallRecord } from '../state/reducer.ts';
import type { Vault } from '../vault/vault.ts';
import type { Call } from './plan.ts';

interface Parts {
  journal: Journal;
  vault: Vault;
}

/** Remembered, or a task could have the core parse a large line for each small request. */
const prints = new WeakMap<CallRecord, { version: number; print: string }>();

const printOf = (tool: string | undefined, input: string): string => sha256(`${tool}\n${input}`);

/** Of the logged call, scrubbed with the secrets as they are now. */
function loggedPrint(record: CallRecord, { journal, vault }: Parts): string {
  const known = prints.get(record);
  if (known?.version === vault.version) return known.print;
  const event = parseStored<EventOf<'tool.call' | 'approval.asked'>>(journal.line(record.inputLine));
  const first = 'approval' in event ? event.approval.call : event;
  const print = printOf(first?.tool, new JsonWriter(vault.scrubber).write(first?.input));
  prints.set(record, { version: vault.version, print });
  return print;
}

/**
 * A digest is of the scrubbed input, so a retry has another one if part of its input has since become a secret.
 * Gives such a retry the first request's digest, and any other call unchanged.
 */
export function asFirstSent(task: LiveTask, call: Call, parts: Parts): Call {
  const record = task.live.calls.get(call.key);
  if (!record?.digest || !record.inputLine || record.digest === call.digest || !call.input.includes(MASK)) return call;
  return loggedPrint(record, parts) === printOf(call.tool, call.input) ? { ...call, digest: record.digest } : call;
}
