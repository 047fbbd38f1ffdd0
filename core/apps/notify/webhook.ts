import querystring from 'node:querystring';
import { basicAuth, required, send } from '../http.ts';
import type { LogEvent, ReaderBox } from '../types.ts';

export const WEBHOOK = 'NOTIFY_WEBHOOK';

/** A longer line is sent as its envelope. */
const EVENT_CHARS = 32_768;
/** Answers that may be about the event's size or shape, and not about the webhook. */
const REFUSED = [400, 413, 422];

/** Resolves once the webhook has taken the message. No error quotes the address, which is the secret. */
export async function post(text: string, event: LogEvent, box: ReaderBox): Promise<void> {
  const url = URL.parse(required(box.secret, WEBHOOK));
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`${WEBHOOK} is not an http or https address.`);
  const hasLogin = url.username !== '' || url.password !== '';
  const authorization = hasLogin
    ? basicAuth(querystring.unescape(url.username), querystring.unescape(url.password))
    : undefined;
  const service = { name: 'The webhook', url: url.href, authorization, signal: box.signal };
  const statusOf = async (event: object) => (await send(service, 'POST', '', { text, event })).status;

  const line = box.line(event);
  const { seq, at, type, task } = event;
  let status = line.length <= EVENT_CHARS ? await statusOf(JSON.parse(line)) : undefined;
  if (status === undefined || REFUSED.includes(status))
    status = await statusOf({ seq, at, type, task, truncated: true });
  if (status >= 300) throw new Error(`The webhook answered ${status}. Check ${WEBHOOK} if this goes on.`);
}
