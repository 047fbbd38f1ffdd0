// The defaults that depend on what else a spec says. They are filled in before the schema adds the fixed ones.

import { Refusal } from '../../shared/errors.ts';
import { isObject } from '../../shared/objects.ts';
import { isSpecField, type ParsedSpec, type Spec, specSchema } from '../../shared/spec.ts';
import { validate } from '../../shared/validate.ts';
import { askerOf, ownerOf } from '../homes/place.ts';
import type { Caller } from '../people/caller.ts';
import { withLauncherDefaults } from '../people/launchers.ts';
import type { Policy } from '../policy/policy.ts';
import type { Journal } from '../state/journal.ts';
import type { TaskViews } from '../state/views.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';

interface Parts {
  views: TaskViews;
  secrets: TaskSecrets;
  policy: Policy;
  journal: Journal;
}

type Fields = Record<string, unknown>;

/** A follow-up changes these one member at a time. */
const MERGED = ['env', 'quota', 'limits', 'record'] as const;

/** The spec of an ended task, as the defaults of the caller's follow-up. */
export function earlierSpec(id: string, { views, secrets, journal }: Parts, caller: Caller | undefined): Spec {
  const record = views.record(id);
  if (record.live) throw new Refusal('conflict', `Task ${id} has not ended. Wait for it, or run: boxlog cancel ${id}`);
  const spec = secrets.realSpec(id, views.spec(record));
  // For someone else the same name means their own home, which they did not ask to open to this task.
  const isSamePerson =
    caller && ownerOf(askerOf(caller)) === ownerOf(journal.event<'task.created'>(record.createdLine));
  // A follow-up starts with the earlier task's copy of the home, and so with its sign-ins.
  if (spec.home !== undefined) caller?.checkMayUseHome(record);
  // A launcher's paths and hosts were held to their rights. For anyone else they could lead further.
  const unchecked = record.launcher && !isSamePerson ? { mounts: [], toolchains: [], hosts: [] } : {};
  // A terminal is for whoever is at one now.
  return { ...spec, ...unchecked, terminal: false, home: isSamePerson ? spec.home : undefined };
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
export function withDependentDefaults(input: unknown, parts: Parts, caller?: Caller): unknown {
  if (!isObject(input)) return input;
  const given = { ...input };
  if (given.budgetCents !== undefined && given.modelBudgetCents === undefined)
    given.modelBudgetCents = given.budgetCents;
  const { continues } = given;
  const isLauncher = caller !== undefined && !caller.has('admin');
  if (isLauncher && typeof continues === 'string' && !caller.owns(parts.journal.state.tasks.get(continues))) {
    throw new Refusal('forbidden', `${caller.name} has no task ${continues} to continue.`);
  }
  const spec = typeof continues === 'string' ? following(given, earlierSpec(continues, parts, caller)) : given;
  if (!isLauncher) return spec;
  const limits = parts.policy.current.launchers;
  // A default that is more than the policy allows is lowered. Only what the launcher asks for is refused.
  if (input.modelBudgetCents === undefined && Number(given.modelBudgetCents) > limits.modelBudgetCents)
    spec.modelBudgetCents = limits.modelBudgetCents;
  return withLauncherDefaults(spec, limits, caller);
}

/** A spec that does not come through a route. Throws a 400 that names what is wrong. */
export function readSpec(input: unknown, parts: Parts, caller?: Caller): ParsedSpec {
  return validate(specSchema, withDependentDefaults(input, parts, caller), 'The spec');
}
