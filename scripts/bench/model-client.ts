// The least that can call a model: a plain request on a kept connection.
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { finished } from 'node:stream/promises';
import { seeded, textOf } from './text.ts';

export interface Endpoint {
  url: string;
  key: string;
}

const agent = new Agent({ keepAlive: true });

/** Gives requests of about this size. They have all but the last of their turns in common. */
export function conversation(bytes: number, turns: number): () => Buffer {
  const random = seeded(bytes);
  const messages = Array.from({ length: turns }, (_, n) => ({
    role: n % 2 ? 'assistant' : 'user',
    content: textOf(bytes / turns, random),
  }));
  const text = JSON.stringify({ model: 'claude-sonnet-5', max_tokens: 100_000, stream: true, messages });
  const start = Buffer.from(text.slice(0, text.lastIndexOf('"')));
  return () => Buffer.concat([start, Buffer.from(`${random()}"}]}`)]);
}

/** Resolves at the reply's head. */
export async function open({ url, key }: Endpoint, body: Buffer): Promise<IncomingMessage> {
  const sent = request(`${url}/v1/messages`, { method: 'POST', agent, headers: { 'x-api-key': key } }).end(body);
  const [reply] = await once(sent, 'response');
  if (reply.statusCode !== 200) throw new Error(`A model call got status ${reply.statusCode}.`);
  return reply;
}

/** Makes a whole call. Resolves to how long the first byte of the reply's body took. */
export async function firstByteMs(to: Endpoint, body: Buffer): Promise<number> {
  const start = performance.now();
  const reply = await open(to, body);
  await once(reply, 'data');
  const ms = performance.now() - start;
  await finished(reply);
  return ms;
}
