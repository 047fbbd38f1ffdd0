import { createHmac, randomBytes } from 'node:crypto';
import type { Upstream, UpstreamRoute } from '../../shared/upstream.ts';
import type { Apps } from '../apps/apps.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Vault } from '../vault/vault.ts';

const PLACEHOLDER_KEY = randomBytes(32);

/** Without isolation a task's proxy is on the machine's loopback, where only this keeps others from its upstreams. */
function placeholderFor(task: LiveTask): string {
  return `boxlog-placeholder-${createHmac('sha256', PLACEHOLDER_KEY).update(task.id).digest('hex').slice(0, 32)}`;
}

function upstreamsOf(task: LiveTask, apps: Apps): Upstream[] {
  return task.spec.upstreams.flatMap((name) => apps.upstream(name) ?? []);
}

/** For the task's broker, which adds the key on the way out. */
export function upstreamRoutes(task: LiveTask, apps: Apps, vault: Vault): UpstreamRoute[] {
  const { modelTools: tools, record } = task.spec;
  return upstreamsOf(task, apps).map(({ name, url, header, secret, prefix = '', meter: service }) => {
    const key = vault.get(secret);
    const meter = service && { service, tools, content: record.content };
    return { name, url, header, credential: key ? prefix + key : undefined, placeholder: placeholderFor(task), meter };
  });
}

/** For the task's worker: a local base URL for each upstream, a placeholder where the key would be, and its model tools. */
export function upstreamVariables(task: LiveTask, apps: Apps, proxyUrl: string): Record<string, string> {
  const { modelTools } = task.spec;
  const variables = upstreamsOf(task, apps).flatMap(({ name, secret, urlEnv }) => [
    [urlEnv, `${proxyUrl}/upstream/${name}`],
    [secret, placeholderFor(task)],
  ]);
  if (modelTools.length > 0) variables.push(['BOX_MODEL_TOOLS', modelTools.join()]);
  return Object.fromEntries(variables);
}
