import { Client } from 'undici';

// biome-ignore lint/suspicious/noExplicitAny: a test reads whatever it expects from a reply
export interface Reply<Json = any> {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
  readonly json: Json;
}

/** One request on a connection of its own, with no retry. A string or Buffer is sent as it is, anything else as JSON. */
export async function request(socketPath: string, method: string, path: string, body?: unknown): Promise<Reply> {
  const client = new Client('http://box', { socketPath, headersTimeout: 0, bodyTimeout: 0 });
  try {
    const sent = body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const response = await client.request({ method, path, body: sent });
    const text = await response.body.text();
    return {
      status: response.statusCode,
      headers: response.headers,
      text,
      get json() {
        return JSON.parse(text);
      },
    };
  } finally {
    await client.destroy();
  }
}

/** The reply's JSON. Throws the box's own error if the request was refused. */
export function accepted<Json>(reply: Reply<Json>): Json {
  if (reply.status !== 200) throw new Error(`The box answered ${reply.status}: ${reply.text}`);
  return reply.json;
}
