// The agents that `boxlog claude` and `boxlog codex` run. None is needed, so no miss here is a failure.
import type { UpstreamUse } from '../../../../shared/everyday.ts';
import { builtInUpstreams } from '../../../apps/upstreams.ts';
import { readVaultValues } from '../../../vault/file.ts';
import type { Admin } from '../../admin.ts';
import { AGENTS, type KnownAgent } from '../agents/known.ts';
import { onPath } from '../toolchains/index.ts';
import { attempt, type Finding, type Outcome, ok, skipped, warning } from './finding.ts';

function upstreamsIn(vaultFile: string): UpstreamUse[] {
  const values = readVaultValues(vaultFile);
  return builtInUpstreams(values).map(({ name, secret }) => ({
    name,
    secret,
    hasKey: Boolean(values.get(secret)),
    allowed: true,
  }));
}

async function checkAgent(name: string, agent: KnownAgent, admin: Admin, vaultFile: string): Promise<Outcome> {
  const path = onPath(name);
  if (!path) return skipped(`${agent.title} is not on your PATH.`);
  const isServed = await admin.isServed();
  const upstreams = isServed ? await admin.get<UpstreamUse[]>('/api/upstreams') : upstreamsIn(vaultFile);
  const { secret, hasKey, allowed } = upstreams.find((upstream) => upstream.name === agent.upstream) as UpstreamUse;
  const unmetered = `so ${agent.title} uses its own sign-in, and is not metered`;
  if (!hasKey) return warning(`The vault has no ${secret}, ${unmetered}.`, `Run: sudo boxlog vault set ${secret}`);
  if (allowed) return ok(`${agent.title} is at ${path}, and the vault has ${secret}.`);
  return warning(
    `You may not use the upstream ${agent.upstream}, ${unmetered}.`,
    'Ask an admin to add it to launchers.upstreams in policy.json.',
  );
}

export function checkAgents(admin: Admin, vaultFile: string): Promise<Finding[]> {
  const unknown = (cause: string) => skipped(`It is on your PATH, but its key could not be looked for: ${cause}`);
  return Promise.all(
    Object.entries(AGENTS).map(([name, agent]) =>
      attempt(name, () => checkAgent(name, agent, admin, vaultFile), unknown),
    ),
  );
}
