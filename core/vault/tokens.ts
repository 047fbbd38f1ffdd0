import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { replaceDurably } from '../system/disk.ts';
import type { Home } from '../system/paths.ts';

export interface BearerTokens {
  admin: string;
  metrics: string;
}

const MIN_TOKEN_CHARS = 16;

function loadToken(path: string): string {
  if (!existsSync(path)) replaceDurably(path, `${randomBytes(32).toString('hex')}\n`);
  chmodSync(path, 0o600);
  const token = readFileSync(path, 'utf8').trim();
  if (token.length >= MIN_TOKEN_CHARS && /^[!-~]+$/.test(token)) return token;
  throw new Error(
    `${path} must hold one word of ${MIN_TOKEN_CHARS} or more ASCII characters. Delete it to get a new one.`,
  );
}

/** The bearer tokens for TCP. Each is made if its file is missing. */
export function loadTokens(home: Home): BearerTokens {
  return { admin: loadToken(home.token('admin')), metrics: loadToken(home.token('metrics')) };
}
