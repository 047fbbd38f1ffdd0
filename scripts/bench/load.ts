// One light load generator for boxlog and its peers alike: raw sockets, and requests encoded in advance.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';

export interface Protocol {
  /** The bytes of each request, sent in turn. */
  requests: Buffer[];
  /** What a connection sends first. */
  opening?: string;
  /** Wraps the requests that are sent together. */
  frame?(requests: Buffer[]): Buffer;
  /** Takes the bytes of answers as they come, and says how many answers they end. Throws unless these are successes. */
  reader(): (chunk: Buffer, length: number) => number;
}

const [NEWLINE, RETURN] = [0x0a, 0x0d];
const CRLF = Buffer.from('\r\n');
const REFUSAL = Buffer.from('{"error"');

/** It reads one answer at a time, so keep one request in flight. */
export function http(path: string, bodies: unknown[]): Protocol {
  const requests = bodies.map((body) => {
    const json = JSON.stringify(body);
    const headers = `host: box\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(json)}`;
    return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${json}`);
  });
  const reader = () => {
    let left = 0;
    return (chunk: Buffer, length: number): number => {
      if (left === 0) {
        const head = chunk.toString('latin1', 0, Math.min(length, 256));
        if (!head.startsWith('HTTP/1.1 200')) throw new Error(`Refused: ${chunk.toString('utf8', 0, length)}`);
        left = head.indexOf('\r\n\r\n') + 4 + Number.parseInt(head.slice(head.indexOf('content-length: ') + 16), 10);
      }
      left -= length;
      return left === 0 ? 1 : 0;
    };
  };
  return { requests, reader };
}

/** Each request is a line of one `POST /stream`. */
export function stream(steps: unknown[]): Protocol {
  const reader = () => {
    let lastByte: number | undefined;
    return (whole: Buffer, length: number): number => {
      const chunk = whole.subarray(0, length);
      if (chunk.includes(REFUSAL)) throw new Error(`Refused: ${chunk}`);
      let answers = 0;
      // HTTP's own lines end in CRLF, and an answer in LF alone.
      for (let at = chunk.indexOf(NEWLINE); at !== -1; at = chunk.indexOf(NEWLINE, at + 1)) {
        if ((chunk[at - 1] ?? lastByte) !== RETURN) answers++;
      }
      lastByte = chunk[length - 1];
      return answers;
    };
  };
  const frame = (lines: Buffer[]): Buffer => {
    const bytes = lines.reduce((sum, line) => sum + line.length, 0);
    return Buffer.concat([Buffer.from(`${bytes.toString(16)}\r\n`), ...lines, CRLF]);
  };
  const opening = 'POST /stream HTTP/1.1\r\nhost: box\r\ntransfer-encoding: chunked\r\n\r\n';
  return { requests: steps.map((step) => Buffer.from(`${JSON.stringify(step)}\n`)), opening, frame, reader };
}

/** Each request adds its events to a stream, as a pipeline of XADD commands. */
export function redis(batches: unknown[][]): Protocol {
  const command = (event: unknown): string =>
    ['XADD', 'log', '*', 'event', JSON.stringify(event)].reduce(
      (text, word) => `${text}$${Buffer.byteLength(word)}\r\n${word}\r\n`,
      '*5\r\n',
    );
  const lines = 2 * (batches[0]?.length ?? 0);
  const reader = () => {
    let seen = 0;
    return (chunk: Buffer, length: number): number => {
      for (let at = 0; at < length; at++) {
        if (chunk[at] === NEWLINE) seen++;
        // An error starts with a dash, and every success with its length.
        else if (at === 0 && seen % 2 === 0 && chunk[0] === 0x2d)
          throw new Error(`Refused: ${chunk.subarray(0, length)}`);
      }
      const answers = Math.floor(seen / lines);
      seen %= lines;
      return answers;
    };
  };
  return { requests: batches.map((batch) => Buffer.from(batch.map(command).join(''))), reader };
}

export interface Outcome {
  perSecond: number;
  /** Of each request, in milliseconds. */
  latencies: number[];
}

const READ_BUFFER = Buffer.alloc(256 * 1024);

const joined = (requests: Buffer[]): Buffer =>
  requests.length === 1 ? (requests[0] as Buffer) : Buffer.concat(requests);

/** Keeps `inFlight` requests in flight on a connection to each of `sockets`, for `ms`. */
export async function drive(sockets: string[], protocol: Protocol, ms: number, inFlight = 1): Promise<Outcome> {
  const { requests, opening, frame = joined, reader } = protocol;
  const latencies: number[] = [];
  let end = Number.POSITIVE_INFINITY;
  let next = 0;
  const clients = sockets.map((path) => {
    const countAnswers = reader();
    const sentAt: number[] = [];
    const send = (now: number): void => {
      const batch: Buffer[] = [];
      while (sentAt.length < inFlight) {
        sentAt.push(now);
        batch.push(requests[next++ % requests.length] as Buffer);
      }
      socket.write(frame(batch));
    };
    const callback = (length: number): boolean => {
      const answers = countAnswers(READ_BUFFER, length);
      if (answers === 0) return true;
      const now = performance.now();
      for (let n = 0; n < answers; n++) latencies.push(now - (sentAt.shift() as number));
      if (now < end) send(now);
      else if (sentAt.length === 0) socket.destroy();
      return true;
    };
    const socket: Socket = connect({ path, onread: { buffer: READ_BUFFER, callback } });
    if (opening) socket.write(opening);
    return { socket, send };
  });
  await Promise.all(clients.map(({ socket }) => once(socket, 'connect')));
  const start = performance.now();
  end = start + ms;
  for (const { send } of clients) send(start);
  await Promise.all(clients.map(({ socket }) => once(socket, 'close')));
  if (performance.now() < end) throw new Error('The server closed every connection.');
  return { perSecond: (latencies.length * 1000) / (performance.now() - start), latencies };
}

/** Each socket `count` times, for that many requests in flight on each. */
export const times = (count: number, sockets: string[]): string[] => sockets.flatMap((path) => Array(count).fill(path));
