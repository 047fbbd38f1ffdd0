import type { Vault } from '../vault/vault.ts';
import type { App, ReaderBox, Tool } from './types.ts';

type Access = Pick<ReaderBox, 'secret' | 'setting'>;

function accessFor(kind: 'app' | 'tool', owner: App | Tool, vault: Vault): Access {
  const reader = (list: 'secrets' | 'settings') => (name: string) => {
    if (owner[list]?.includes(name)) return vault.get(name);
    throw new Error(`The ${kind} ${owner.name} did not declare ${name} in its "${list}".`);
  };
  return { secret: reader('secrets'), setting: reader('settings') };
}

/** How an app's log readers read the vault. */
export function appAccess(app: App, vault: Vault): Access {
  return accessFor('app', app, vault);
}

/** How a tool reads the vault. It cannot work without a secret, so one that is missing fails the call. */
export function toolAccess(tool: Tool, vault: Vault): Access & { secret(name: string): string } {
  const { secret, setting } = accessFor('tool', tool, vault);
  return {
    setting,
    secret(name) {
      const value = secret(name);
      if (value === undefined) throw new Error(`${name} is not in the vault. Add it with: boxlog vault set ${name}`);
      return value;
    },
  };
}

/** The vault names that an app, its tools and its upstreams declare to be secrets. */
export function declaredSecrets({ secrets = [], tools = [], upstreams = [] }: App): string[] {
  return [...secrets, ...tools.flatMap((tool) => tool.secrets ?? []), ...upstreams.map(({ secret }) => secret)];
}
