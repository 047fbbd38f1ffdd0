import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { wholeLines } from '../../../shared/text-streams.ts';
import { type Answer, answerOfLine, type Transport } from './types.ts';

/** A broker takes only so many connections, so a stream that has had no step for about this long is closed. */
const IDLE_MS = 4000;

/** A step that was written to the stream, and has no answer yet. */
interface Sent {
  onSent(): void;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
  next?: Sent;
}

/** One `POST /stream`. It keeps the process alive only while someone waits for an answer. */
class StepStream {
  isOpen = true;
  private readonly request: ClientRequest;
  private readonly idleCheck = setInterval(() => this.closeIfIdle(), IDLE_MS).unref();
  /** Set once it is connected. */
  private socket: Socket | undefined;
  private oldest: Sent | undefined;
  private newest: Sent | undefined;
  private unwritten = '';
  private waiters = 0;
  private wasUsed = false;

  constructor(socketPath: string) {
    this.request = request({ socketPath, agent: false, method: 'POST', path: '/stream' });
    this.request.on('socket', (socket) => socket.once('connect', () => this.connected(socket)));
    this.request.on('response', (response) => this.read(response).catch((error) => this.fail(error)));
    this.request.on('error', (error) => this.fail(error));
  }

  send(line: string, signal: AbortSignal | undefined, onSent: () => void): Promise<Answer> {
    if (this.unwritten === '') process.nextTick(() => this.write());
    this.unwritten += `${line}\n`;
    this.wasUsed = true;
    if (this.waiters++ === 0) this.socket?.ref();
    if (this.socket) onSent();
    let abort: () => void;
    const answer = new Promise<Answer>((resolve, reject) => {
      const sent = { onSent, resolve, reject, next: undefined };
      if (this.oldest && this.newest) this.newest.next = sent;
      else this.oldest = sent;
      this.newest = sent;
      // The step keeps its place, since its answer will still come.
      abort = () => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
    });
    const done = (): void => {
      signal?.removeEventListener('abort', abort);
      if (--this.waiters === 0) this.socket?.unref();
    };
    answer.then(done, done);
    return answer;
  }

  private write(): void {
    if (this.isOpen) this.request.write(this.unwritten);
    this.unwritten = '';
  }

  private connected(socket: Socket): void {
    this.socket = socket;
    if (this.waiters === 0) socket.unref();
    for (let sent = this.oldest; sent; sent = sent.next) sent.onSent();
  }

  private async read(response: IncomingMessage): Promise<void> {
    const { statusCode: status = 0 } = response;
    response.setEncoding('utf8');
    if (status !== 200) {
      // The broker ends a refusal only once the request has ended.
      this.isOpen = false;
      this.request.end();
      const text = (await response.toArray()).join('');
      while (this.oldest) this.take()?.resolve({ status, text });
    } else {
      for await (const lines of wholeLines(response))
        for (const line of lines) this.take()?.resolve(answerOfLine(line));
    }
    this.fail(new Error('the stream ended'));
  }

  private take(): Sent | undefined {
    const sent = this.oldest;
    this.oldest = sent?.next;
    return sent;
  }

  private closeIfIdle(): void {
    if (!this.wasUsed && !this.oldest) this.fail(new Error('the stream was idle'));
    this.wasUsed = false;
  }

  private fail(error: unknown): void {
    this.isOpen = false;
    clearInterval(this.idleCheck);
    this.request.destroy();
    while (this.oldest) this.take()?.reject(error);
  }
}

/** Sends what is meant for `/step` as lines of one stream, and all else through `others`. */
export function withStepStream(others: Transport): Transport {
  return (socketPath) => {
    const exchange = others(socketPath);
    let stream: StepStream | undefined;
    return (path, body, signal, onSent) => {
      if (path !== '/step' || body === undefined) return exchange(path, body, signal, onSent);
      if (!stream?.isOpen) stream = new StepStream(socketPath);
      return stream.send(body, signal, onSent);
    };
  };
}
