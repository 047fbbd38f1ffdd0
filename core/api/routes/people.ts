import type { Me } from '../../../shared/people.ts';
import { newPersonSchema } from '../../people/people.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';

export function peopleRoutes({ people, policy, dailyLimits }: Parts<'people' | 'policy' | 'dailyLimits'>): Route[] {
  return [
    route({
      method: 'get',
      path: '/api/me',
      summary: 'Who the box takes the caller for.',
      role: 'person',
      handle({ caller }): Me {
        const { signature: name, roles, uid, ownOnly, grant } = caller;
        const expiresAt = grant.expiresAtMs === undefined ? undefined : new Date(grant.expiresAtMs).toISOString();
        return { name, roles: [...roles], uid, expiresAt, ownOnly };
      },
    }),
    route({
      method: 'get',
      path: '/api/people',
      summary: 'The people and their roles.',
      role: 'admin',
      handle: () => people.list(),
    }),
    route({
      method: 'post',
      path: '/api/people',
      summary: 'Add a person. Only this answer has their token.',
      role: 'admin',
      body: newPersonSchema,
      handle: ({ body, caller }) => people.add(body, caller),
    }),
    route({
      method: 'delete',
      path: '/api/people/:name',
      summary: 'Remove a person. It ends their streams, their attached runs and their sign-ins to the portal.',
      role: 'admin',
      handle: ({ id, caller }) => people.remove(id, caller),
    }),
    route({
      method: 'get',
      path: '/api/policy',
      summary:
        "The policy in force, today's spending under each daily limit, the names that the box has, and a warning for each name in the policy that matches none. A launcher gets what binds their specs.",
      role: 'viewer',
      launchers: 'narrowed',
      handle({ caller }) {
        if (caller.ownOnly) return { policy: { launchers: policy.current.launchers }, spentToday: {} };
        const { current, problem } = policy;
        const [known, warnings] = [policy.known?.(), policy.warnings()];
        return { policy: current, problem, spentToday: dailyLimits.spentToday(), known, warnings };
      },
    }),
  ];
}
