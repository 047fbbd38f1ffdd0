import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { wholeLines } from '../../shared/text-streams.ts';

/** A POST with no Content-Length. It sends every chunk, whatever the answer. */
export async function postChunks(socketPath: string, path: string, chunks: Iterable<string | Buffer>) {
  const sending = request({ socketPath, path, method: 'POST', agent: false });
  const answered = once(sending, 'response');
  for (const chunk of chunks) if (!sending.write(chunk)) await new Promise((sent) => sending.write('', sent));
  sending.end();
  const [response] = await answered;
  return { status: response.statusCode, text: await text(response) };
}

/** Writes all the bytes before it reads any, closes its half, and gives all that came back. */
export async function exchange(socketPath: string, bytes: string | Buffer): Promise<string> {
  const socket = connect(socketPath);
  await new Promise<void>((sent) => socket.end(bytes, sent));
  return text(socket);
}

/** As `exchange`, but reads while it writes. A server stops reading from a client that leaves large answers unread. */
export const pipeline = (socketPath: string, bytes: string): Promise<string> => text(connect(socketPath).end(bytes));

export const rawPost = (path: string, body: string): string =>
  `POST ${path} HTTP/1.1\r\nhost: box\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;

export const statusesIn = (answers: string): number[] =>
  [...answers.matchAll(/HTTP\/1\.1 (\d{3}) /g)].map(([, status]) => Number(status));

/** An open `POST /stream`. `answers(count)` gives the next ones, or fewer if the stream ends or breaks first. */
export async function openStream(socketPath: string, headers = {}) {
  const sending = request({ socketPath, path: '/stream', method: 'POST', agent: false, headers }).on('error', () => {});
  sending.flushHeaders();
  const [response] = await once(sending, 'response');
  const lines = wholeLines(response.setEncoding('utf8').on('error', () => {}));
  const read: string[] = [];
  async function answers(count = Number.POSITIVE_INFINITY) {
    while (read.length < count) {
      const { value } = await lines.next().catch(() => ({ value: undefined }));
      if (!value) break;
      read.push(...value);
    }
    return read.splice(0, count).map((line) => JSON.parse(line));
  }
  const send = (...steps: object[]) => sending.write(steps.map((step) => `${JSON.stringify(step)}\n`).join(''));
  return { sending, response, send, answers };
}
