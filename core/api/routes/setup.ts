import * as z from 'zod/mini';
import { noteVaultChanges } from '../../state/vault-notes.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';

export function setupRoutes(box: Parts<'journal' | 'vault' | 'apps' | 'supervisor'>): Route[] {
  const { vault, apps, supervisor } = box;

  async function edit(name: string, value: string | undefined): Promise<{ name: string }> {
    await noteVaultChanges(box, vault.edit(name, value));
    await supervisor.brokersCaughtUp();
    return { name };
  }

  return [
    route({
      method: 'get',
      path: '/api/vault',
      summary: 'The names in the vault. No route gives a value.',
      handle: () => vault.names().map((name) => ({ name })),
    }),
    route({
      method: 'put',
      path: '/api/vault/:name',
      summary: 'Set a value. Once this has answered, no later line of the log holds a secret set here.',
      body: z.object({ value: z.string() }),
      handle: ({ id, body }) => edit(id, body.value),
    }),
    route({
      method: 'delete',
      path: '/api/vault/:name',
      summary: 'Remove a value. It stays hidden until the core stops.',
      handle: ({ id }) => edit(id, undefined),
    }),
    route({ method: 'get', path: '/api/apps', summary: 'The apps, and what each brings.', handle: () => apps.list() }),
    route({
      method: 'post',
      path: '/api/apps/:name',
      summary: 'Turn a built-in app on or off. It lasts across restarts.',
      body: z.object({ enabled: z.boolean() }),
      async handle({ id, body }) {
        await apps.setEnabled(id, body.enabled);
        await supervisor.brokersCaughtUp();
        return apps.list().find(({ name }) => name === id);
      },
    }),
  ];
}
