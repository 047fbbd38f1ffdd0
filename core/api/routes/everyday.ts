import { join } from 'node:path';
import { Refusal } from '../../../shared/errors.ts';
import type { UpstreamUse } from '../../../shared/everyday.ts';
import { inThread } from '../../homes/in-thread.ts';
import { askerOf, homesOf } from '../../homes/place.ts';
import type { Caller } from '../../people/caller.ts';
import { matchesName } from '../../policy/names.ts';
import { removeHome } from '../../tasks/lasting-home.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';

export function everydayRoutes(
  box: Parts<'settings' | 'supervisor' | 'apps' | 'vault' | 'policy' | 'journal' | 'views'>,
): Route[] {
  const { settings, supervisor, apps, vault, policy } = box;
  const homes = (caller: Caller): string => homesOf(settings.home, askerOf(caller));

  return [
    route({
      method: 'get',
      path: '/api/homes',
      summary: "List the caller's own lasting homes.",
      role: 'launcher',
      handle: ({ caller }) => inThread('listHomes', homes(caller)),
    }),
    route({
      method: 'delete',
      path: '/api/homes/:name',
      summary: "Remove one of the caller's own lasting homes, by name. Answers with the rest.",
      role: 'launcher',
      async handle({ id: name, caller }) {
        const user = supervisor.all().find(({ home }) => home?.store === join(homes(caller), name));
        if (user) {
          throw new Refusal('conflict', `Task ${user.task.id} uses that home. Wait for it, or cancel it.`);
        }
        await removeHome(homes(caller), name, box);
        return inThread('listHomes', homes(caller));
      },
    }),
    route({
      method: 'get',
      path: '/api/upstreams',
      summary: 'List the upstreams: whether the vault has the key of each, and whether the caller may use it.',
      role: 'launcher',
      handle: ({ caller }): UpstreamUse[] =>
        apps
          .upstreamNames()
          .flatMap((name) => apps.upstream(name) ?? [])
          .map(({ name, secret }) => ({
            name,
            secret,
            hasKey: Boolean(vault.get(secret)),
            allowed: caller.has('admin') || matchesName(name, policy.current.launchers.upstreams),
          })),
    }),
  ];
}
