// The defaults that depend on what else a spec says. They are filled in before the schema adds the fixed ones.

import { Refusal } from '../../shared/errors.ts';
import { isSpecField, type Spec } from '../../shared/spec.ts';
import type { TaskViews } from '../state/views.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';

interface Parts {
  views: TaskViews;
  secrets: TaskSecrets;
}

type Fields = Record<string, unknown>;

/** A follow-up changes these one member at a time. */
const MERGED = ['env', 'quota', 'limits', 'record'] as const;

const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function earlierSpec(id: string, { views, secrets }: Parts): Spec {
  const record = views.record(id);
  if (record.live) throw new Refusal('conflict', `Task ${id} has not ended. Wait for it, or run: boxlog cancel ${id}`);
  return secrets.realSpec(id, views.spec(record));
}

function following(given: Fields, earlier: Spec): Fields {
  for (const field of ['folder', 'workspace'] as const) {
    if (given[field] === undefined || given[field] === earlier[field]) continue;
    throw new Refusal('bad_request', `A task that continues another works on the same files, so leave "${field}" out.`);
  }
  const spec: Fields = { ...Object.fromEntries(Object.entries(earlier).filter(isSpecField)), ...given };
  for (const field of MERGED) if (isObject(given[field])) spec[field] = { ...earlier[field], ...given[field] };
  if (given.command !== undefined) spec.worker = given.worker;
  else if (spec.worker !== 'command') spec.command = undefined;
  return spec;
}

/** Takes a spec that is not validated yet, and leaves what is wrong with it to the schema. */
export function withDependentDefaults(input: unknown, parts: Parts): unknown {
  if (!isObject(input)) return input;
  const given = { ...input };
  if (given.budgetCents !== undefined && given.modelBudgetCents === undefined)
    given.modelBudgetCents = given.budgetCents;
  return typeof given.continues === 'string' ? following(given, earlierSpec(given.continues, parts)) : given;
}
