import { join } from 'node:path';
import express, { type RequestHandler } from 'express';
import { DIST } from '../system/paths.ts';

/** The page shows text that tasks wrote, beside the admin's token. Even if markup got into it, nothing could run or leave. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = new Map([
  ['content-security-policy', POLICY],
  ['x-frame-options', 'DENY'],
  ['referrer-policy', 'no-referrer'],
  ['cross-origin-resource-policy', 'same-origin'],
]);

/** The portal's static files, which hold no data and so need no token. */
export function servePortal(): RequestHandler {
  return express.static(join(DIST, 'portal'), { setHeaders: (response) => response.setHeaders(HEADERS) });
}
