// What a launcher's spec may ask for. The core runs as root, so whatever is not checked here would be done for anyone.
import { stat } from 'node:fs/promises';
import { isPublicName } from '../../shared/addresses.ts';
import { Refusal } from '../../shared/errors.ts';
import { formatTarget, type HostRule, listingOf, parseHosts } from '../../shared/hosts.ts';
import { isObject } from '../../shared/objects.ts';
import type { Launcher } from '../../shared/people.ts';
import { parsePublish, type Spec, specSchema } from '../../shared/spec.ts';
import { matchesName } from '../policy/names.ts';
import { ANY_PUBLIC_HOST, type LauncherLimits } from '../policy/schema.ts';
import type { Caller } from './caller.ts';

const DEFAULTS = specSchema.parse({ title: '-' });
/** Only root may listen on a lower port, so programs trust what answers there. */
const FIRST_USER_PORT = 1024;

interface Asked {
  spec: Spec;
  limits: LauncherLimits;
  caller: Caller;
}

/** Says what is wrong, or nothing. */
type Check = (asked: Asked) => string | undefined | false;

const free: Check = () => undefined;

const atMost = (name: string, asked: number | undefined, most: number | undefined): string | false =>
  most !== undefined && (asked === undefined || asked > most) && `"${name}" may be at most ${most}`;

const amount =
  (field: 'budgetCents' | 'modelBudgetCents' | 'timeoutSeconds'): Check =>
  ({ spec, limits }) =>
    atMost(field, spec[field], limits[field]);

const amounts =
  (field: 'quota' | 'limits'): Check =>
  ({ spec, limits }) =>
    Object.entries(spec[field])
      .map(([name, asked]) => atMost(`${field}.${name}`, asked, (limits[field] as Record<string, number>)[name] ?? 0))
      .find(Boolean);

const names =
  (field: 'tools' | 'upstreams' | 'modelTools' | 'workspace'): Check =>
  ({ spec, limits }) => {
    const other = [spec[field] ?? []].flat().find((name) => !matchesName(name, [limits[field]].flat()));
    return other !== undefined && `"${field}" may not name ${other}`;
  };

const listedHosts = ({ hosts }: LauncherLimits): HostRule[] =>
  parseHosts(hosts.filter((host) => host !== ANY_PUBLIC_HOST));

/** Whether the policy lists this very `name:port`, which lets it lead to a private address. */
function isListedExactly({ name, port }: HostRule, limits: LauncherLimits): boolean {
  return port !== undefined && listingOf(listedHosts(limits), { name, port }) === 'exact';
}

export function mayReach(asked: HostRule, limits: LauncherLimits): boolean {
  if (isListedExactly(asked, limits)) return true;
  if (!isPublicName(asked.name)) return false;
  const covers = ({ name, port, wildcard }: HostRule): boolean =>
    wildcard
      ? asked.name.endsWith(`.${name}`) || (asked.wildcard && asked.name === name)
      : !asked.wildcard && asked.name === name && port === undefined;
  return limits.hosts.includes(ANY_PUBLIC_HOST) || listedHosts(limits).some(covers);
}

/** Every field has an entry, so the compiler keeps a new one from being open to launchers by default. */
const CHECKS: Record<keyof Spec, Check> = {
  title: free,
  prompt: free,
  worker: free,
  command: free,
  env: free,
  callerEnv: free,
  resume: free,
  source: free,
  hide: free,
  git: free,
  terminal: free,
  otel: free,
  // A launcher's name for a home can only mean one of their own.
  home: free,
  // Each answer is held to `launchers.hosts`.
  askHosts: free,
  // These three are checked apart, by who owns the task or the path.
  continues: free,
  folder: free,
  mounts: free,
  // The sandbox leaves out those that are neither theirs nor public.
  toolchains: free,
  uid: ({ spec, limits, caller }) =>
    spec.uid !== undefined &&
    spec.uid !== caller.uid &&
    !limits.uid.includes(spec.uid) &&
    '"uid" may be only their own',
  budgetCents: amount('budgetCents'),
  modelBudgetCents: amount('modelBudgetCents'),
  timeoutSeconds: amount('timeoutSeconds'),
  quota: amounts('quota'),
  limits: amounts('limits'),
  tools: names('tools'),
  upstreams: names('upstreams'),
  modelTools: names('modelTools'),
  workspace: names('workspace'),
  record: ({ spec, limits }) => {
    const off = (['content', 'programs'] as const).find((part) => !spec.record[part] && limits.record[part]);
    return off && `"record.${off}" may not be turned off`;
  },
  publish: ({ spec, limits }) => {
    const ports = spec.publish.map((text) => parsePublish(text).port);
    const other = ports.find((port) => port < FIRST_USER_PORT && !limits.publish.includes(port));
    return other !== undefined && `"publish" may not name port ${other}, which is under ${FIRST_USER_PORT}`;
  },
  hosts: ({ spec, limits }) => {
    const other = spec.hosts[parseHosts(spec.hosts).findIndex((rule) => !mayReach(rule, limits))];
    return other !== undefined && `"hosts" may not name ${other}`;
  },
};

const lower = (usual: Record<string, number>, most: Record<string, number>) =>
  Object.fromEntries(Object.entries(usual).map(([name, value]) => [name, Math.min(value, most[name] ?? value)]));

/** Fills in what a spec that is not validated yet leaves out, with no more than the policy allows. */
export function withLauncherDefaults(given: Record<string, unknown>, limits: LauncherLimits, caller: Caller): object {
  const { budgetCents, modelBudgetCents } = DEFAULTS;
  const isExternal = given.worker === 'external' || (given.worker === undefined && given.command === undefined);
  const spec: Record<string, unknown> = {
    ...lower(
      { budgetCents, modelBudgetCents },
      { budgetCents: limits.budgetCents, modelBudgetCents: limits.modelBudgetCents },
    ),
    timeoutSeconds: limits.timeoutSeconds,
    uid: isExternal ? caller.uid : undefined,
    ...given,
  };
  for (const field of ['quota', 'limits'] as const) {
    const asked = given[field] ?? {};
    if (isObject(asked)) spec[field] = { ...lower(DEFAULTS[field], limits[field]), ...asked };
  }
  return spec;
}

async function checkOwned(path: string, { name, uid }: Caller): Promise<void> {
  if (uid === undefined) {
    throw new Refusal(
      'forbidden',
      `${name} has no uid, which a folder or a mount takes. An admin gives one with: boxlog people add --uid`,
    );
  }
  // Every failure gets the same answer. The core can look where the launcher cannot, and must not tell what is there.
  const found = await stat(path).catch(() => undefined);
  if (found?.uid !== uid)
    throw new Refusal('forbidden', `${path} does not exist, or does not belong to ${name} (uid ${uid}).`);
}

/**
 * Throws a 403 that names the field. Otherwise gives what the task must be held to from then on: its paths can be
 * swapped after this check, and its hosts can be pointed elsewhere.
 */
export async function admitLauncher(spec: Spec, limits: LauncherLimits, caller: Caller): Promise<Launcher> {
  for (const check of Object.values(CHECKS)) {
    const problem = check({ spec, limits, caller });
    if (problem)
      throw new Refusal(
        'forbidden',
        `For a launcher, ${problem}. An admin can allow it under "launchers" in policy.json.`,
      );
  }
  for (const path of [spec.folder ?? [], spec.mounts].flat()) await checkOwned(path, caller);
  const exact = parseHosts(spec.hosts).filter((rule) => isListedExactly(rule, limits));
  return {
    name: caller.name,
    uid: caller.uid,
    tokenId: caller.tokenId,
    privateHosts: exact.map(({ name, port = 0 }) => formatTarget({ name, port })),
  };
}
