import type { IncomingMessage } from 'node:http';

export type Header = [name: string, value: string];

/** These describe one connection (RFC 9110, section 7.6.1), or are answered by the proxy itself. */
const HOP_BY_HOP = [
  'connection',
  'expect',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
];

/** The items of a header that is a list, in lower case. */
export function tokensOf(value: string | undefined): string[] {
  return value?.toLowerCase().match(/[^\s,]+/g) ?? [];
}

/** The message's headers as they were sent, less those with these lower-case names. */
export function headersExcept({ rawHeaders }: IncomingMessage, names: string[]): Header[] {
  return rawHeaders.flatMap((name, index): Header[] =>
    index % 2 === 0 && !names.includes(name.toLowerCase()) ? [[name, rawHeaders[index + 1] ?? '']] : [],
  );
}

/** The headers that may travel on, less those with these lower-case names. */
export function endToEnd(message: IncomingMessage, dropped: string[] = []): Header[] {
  return headersExcept(message, [...HOP_BY_HOP, ...tokensOf(message.headers.connection), ...dropped]);
}

/**
 * The header that says where the body ends. It follows how Node read the body, whatever `Connection` asks to drop,
 * since a body that is sent on with no length would be read as a second request.
 */
function framingOf({ headers, method = '' }: IncomingMessage): Header[] {
  if (headers['transfer-encoding']) return [['Transfer-Encoding', headers['transfer-encoding']]];
  if (headers['content-length']) return [['Content-Length', headers['content-length']]];
  return ['GET', 'HEAD'].includes(method) ? [] : [['Content-Length', '0']];
}

/** The headers for sending a request on to `host`, whatever Host the task wrote. */
export function onwardHeaders(request: IncomingMessage, host: string, dropped: string[] = []): Header[] {
  return [['Host', host], ...endToEnd(request, ['host', 'content-length', ...dropped]), ...framingOf(request)];
}

/** The head of a message, for a socket that Node's server has let go of. Node reads headers as Latin-1. */
export function headOf(firstLine: string, headers: Header[]): Buffer {
  return Buffer.from([firstLine, ...headers.map((header) => header.join(': ')), '', ''].join('\r\n'), 'latin1');
}
