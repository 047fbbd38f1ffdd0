import { session, signOut } from './session.ts';

const REST_FACTOR = 5;
const LONGEST_REST_MS = 30_000;

export type Query = Record<string, string | number | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given as string[][])}`;
}

export const taskPath = (id: string, rest = ''): string => `tasks/${encodeURIComponent(id)}${rest}`;

/** An answer of the admin API that is no success. */
export class Refused extends Error {
  readonly status: number;

  constructor(status: number, message = `The answer had the status ${status}.`) {
    super(message);
    this.status = status;
  }
}

/** Resolves to a successful answer of the admin API. Rejects with a sentence for a person. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = session.value;
  // Relative, so that a reverse proxy may serve the portal under a prefix.
  const response = await fetch(`api/${path}`, { ...init, headers: { authorization: `Bearer ${token}` } }).catch(() => {
    throw new Error('The core did not answer.');
  });
  if (response.ok) return response;
  if (response.status === 401 && token !== null && token === session.value.token) {
    signOut('This sign-in has ended: it has expired, or its person or token is gone.');
  }
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(response.status, error);
}

/** How long to rest after a fetch that began at `start`, so that a costly answer takes a small share of the core's time. */
export function restOwedSince(start: number): number {
  return Math.min(LONGEST_REST_MS, REST_FACTOR * (performance.now() - start));
}

export const asJson = <Value>(response: Response): Promise<Value> => response.json();

/** The start of a body of any size. The rest is never fetched. */
export async function startOf(response: Response, limitChars: number): Promise<{ text: string; isCut: boolean }> {
  let text = '';
  for await (const part of partsOf(response)) {
    text += part;
    if (text.length > limitChars) return { text: text.slice(0, limitChars), isCut: true };
  }
  return { text, isCut: false };
}

export async function* partsOf(response: Response): AsyncGenerator<string> {
  const reader = (response.body as NonNullable<Response['body']>).pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let part = await reader.read(); !part.done; part = await reader.read()) yield part.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

export function save(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Saves an answer as a file. A plain link would not carry the token. */
export async function download(path: string, name: string): Promise<void> {
  save(await (await request(path)).blob(), name);
}
