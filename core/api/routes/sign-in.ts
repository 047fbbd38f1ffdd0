import { hash, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import * as z from 'zod/mini';
import { Refusal } from '../../../shared/errors.ts';
import type { Caller } from '../../people/caller.ts';
import { signInFor } from '../../people/sign-ins.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';
import { portalUrl } from './status.ts';

const LINK_LIFE_MS = 5 * 60_000;

/** A link holds a code and not the token, since links end up in shell history and browser history. */
export function signInRoutes(box: Parts<'settings' | 'tokens' | 'callers'>): Route[] {
  const codes = new LRUCache<string, Caller>({ max: 100, ttl: LINK_LIFE_MS });
  return [
    route({
      method: 'post',
      path: '/api/links',
      summary: "Make a link that signs a browser in to the portal with the caller's rights, once, within 5 minutes.",
      role: 'person',
      handle({ caller }) {
        const url = portalUrl(box);
        if (!url)
          throw new Refusal(
            'conflict',
            'The portal needs TCP, which is off. Start the core with a BOX_PORT other than 0.',
          );
        const code = randomBytes(24).toString('base64url');
        codes.set(hash('sha256', code), caller);
        return { url: `${url}#code=${code}` };
      },
    }),
    route({
      method: 'post',
      path: '/api/sign-in',
      summary: "Trade a link's code for a token with the rights of whoever made the link. It lasts 12 hours.",
      role: 'anyone',
      body: z.object({ code: z.string() }),
      handle({ body }) {
        const code = hash('sha256', body.code);
        const caller = codes.get(code);
        if (!caller || !box.callers.isValid(caller.grant))
          throw new Refusal('unauthorized', 'This link is used up or too old. Get another with: boxlog open');
        codes.delete(code);
        return { token: signInFor(caller, box.tokens.admin) };
      },
    }),
  ];
}
