// A portal sign-in is a signed statement of who made the link and until when it holds. So it outlasts a restart of the
// core with nothing stored, and ends when admin.token is replaced.
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Caller, Grant } from './caller.ts';

export const SIGN_IN_PREFIX = 'boxlog-sign-in.';
const SIGN_IN_LIFE_MS = 12 * 3_600_000;

export interface SignIn extends Grant {
  name: string;
}

function seal(statement: string, adminToken: string): string {
  return createHmac('sha256', adminToken)
    .update(SIGN_IN_PREFIX + statement)
    .digest('hex');
}

/** It ends no later than the caller's own grant, so a sign-in cannot renew itself. */
export function signInFor({ signature, grant }: Caller, adminToken: string): string {
  const expiresAtMs = Math.min(Date.now() + SIGN_IN_LIFE_MS, grant.expiresAtMs ?? Number.POSITIVE_INFINITY);
  const signIn: SignIn = { name: signature, tokenHash: grant.tokenHash, expiresAtMs };
  const statement = Buffer.from(JSON.stringify(signIn)).toString('base64url');
  return `${SIGN_IN_PREFIX}${statement}.${seal(statement, adminToken)}`;
}

/** Undefined unless this box made it. */
export function readSignIn(token: string, adminToken: string): SignIn | undefined {
  const [, statement, given] = /^([\w-]+)\.([0-9a-f]{64})$/.exec(token.slice(SIGN_IN_PREFIX.length)) ?? [];
  if (!statement || !given || !timingSafeEqual(Buffer.from(given), Buffer.from(seal(statement, adminToken))))
    return undefined;
  return JSON.parse(Buffer.from(statement, 'base64url').toString());
}
