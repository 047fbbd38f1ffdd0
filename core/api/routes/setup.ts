import * as z from 'zod/mini';
import type { Caller } from '../../people/caller.ts';
import { noteVaultChanges } from '../../state/vault-notes.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';

export function setupRoutes(box: Parts<'journal' | 'vault' | 'apps' | 'supervisor'>): Route[] {
  const { vault, apps, supervisor } = box;

  async function edit(name: string, value: string | undefined, caller: Caller): Promise<{ name: string }> {
    await noteVaultChanges(box, vault.edit(name, value), { name, who: caller.who('by') });
    await supervisor.brokersCaughtUp();
    return { name };
  }

  return [
    route({
      method: 'get',
      path: '/api/vault',
      summary: 'The names in the vault. No route gives a value.',
      role: 'admin',
      handle: () => vault.names().map((name) => ({ name })),
    }),
    route({
      method: 'put',
      path: '/api/vault/:name',
      summary: 'Set a value. Once this has answered, no later line of the log holds a secret set here.',
      role: 'admin',
      body: z.object({ value: z.string() }),
      handle: ({ id, body, caller }) => edit(id, body.value, caller),
    }),
    route({
      method: 'delete',
      path: '/api/vault/:name',
      summary: 'Remove a value. It stays hidden until the core stops.',
      role: 'admin',
      handle: ({ id, caller }) => edit(id, undefined, caller),
    }),
    route({
      method: 'get',
      path: '/api/apps',
      summary: 'The apps, and what each brings.',
      role: 'viewer',
      handle: () => apps.list(),
    }),
    route({
      method: 'post',
      path: '/api/apps/:name',
      summary: 'Turn a built-in app on or off. It lasts across restarts.',
      role: 'admin',
      body: z.object({ enabled: z.boolean() }),
      async handle({ id, body, caller }) {
        await apps.setEnabled(id, body.enabled, caller.who('by'));
        await supervisor.brokersCaughtUp();
        return apps.list().find(({ name }) => name === id);
      },
    }),
  ];
}
