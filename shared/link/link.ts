import { writeSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import type { Duplex } from 'node:stream';
import { drained } from '../drained.ts';
import { KIB } from '../limits.ts';
import { encodeFrames, type Frame, FrameReader } from './frames.ts';

export interface LinkHandlers<In> {
  /** If this throws, the link is closed with that error. */
  message(head: In, body: Buffer): void;
  headLimitBytes?: number;
  /** Called once. `error` is set if the socket failed or the other side sent something unreadable. */
  close(error?: Error): void;
}

/** Every link reads into this, and copies out what it got. */
const READ_BUFFER = Buffer.allocUnsafe(128 * KIB);

/** Typed messages over a socket, in order. Those sent in one turn of the event loop share one write. */
export class Link<In, Out> {
  readonly socket: Duplex;
  private readonly fd: number | undefined;
  private queue: Frame[] = [];
  private readonly defer: (flush: () => void) => void;

  /**
   * Given a socket's descriptor, it reads and writes past Node's streams, which cost more than all else that a small
   * message does. `defer` says how long to gather messages for one write.
   */
  constructor(end: Duplex | number, handlers: LinkHandlers<In>, defer: (flush: () => void) => void = process.nextTick) {
    const reader = new FrameReader<In>((head, body) => handlers.message(head, body), handlers.headLimitBytes);
    const read = (chunk: Buffer): void => {
      try {
        reader.push(chunk);
      } catch (error) {
        this.socket.destroy(error as Error);
      }
    };
    if (typeof end === 'number') {
      const callback = (length: number): void => {
        const chunk = Buffer.allocUnsafe(length);
        READ_BUFFER.copy(chunk, 0, 0, length);
        read(chunk);
      };
      this.fd = end;
      this.socket = new Socket({
        fd: end,
        onread: { buffer: READ_BUFFER, callback },
      } as SocketConstructorOpts).resume();
    } else {
      this.socket = end.on('data', read);
    }
    this.defer = defer;
    let failure: Error | undefined;
    this.socket.on('end', () => this.end());
    this.socket.on('error', (error) => {
      failure = error;
    });
    this.socket.on('close', () => handlers.close(failure));
  }

  /** Does nothing once the link is closed. */
  send(head: Out, body: string | Buffer = ''): void {
    if (this.queue.push({ head: JSON.stringify(head), body }) === 1) this.defer(this.flush);
  }

  readonly flush = (): void => {
    const { fd, socket, queue } = this;
    this.queue = [];
    if (queue.length === 0 || !socket.writable) return;
    const bytes = encodeFrames(queue);
    let written = 0;
    try {
      if (fd !== undefined && socket.writableLength === 0) written = writeSync(fd, bytes);
    } catch {
      // The socket is full or broken. The write below waits if it is full, and reports the error if it is broken.
    }
    if (written < bytes.length) socket.write(bytes.subarray(written));
  };

  /** Sends, and resolves once the other side has room for more or has gone. */
  async relay(head: Out, body: Buffer): Promise<void> {
    this.send(head, body);
    this.flush();
    if (this.socket.writableNeedDrain) await drained(this.socket);
  }

  /** Closes once all that was sent has been written. */
  end(): void {
    this.flush();
    this.socket.end();
  }
}
