import { drained } from '../../../../shared/drained.ts';
import { KIB } from '../../../../shared/limits.ts';
import type { FromCaller, ToCaller } from '../../../../shared/link/attach.ts';
import type { Link } from '../../../../shared/link/link.ts';
import { forStream, warn } from '../output.ts';
import { hasKeyboard } from './raw-mode.ts';

/** Input that may be on its way to the task. Within this the keyboard is read on, so that detaching always works. */
const UNTAKEN_BYTES = 256 * KIB;
/** What is kept of the task's output while a question is shown. Past it the task waits. */
const HELD_BYTES = 256 * KIB;

export type StreamName = 'stdout' | 'stderr';

/**
 * Carries this process's input to a task with pipes, and its output back. `TerminalRelay` extends it for a task with a
 * terminal.
 */
export class Relay {
  protected readonly link: Link<ToCaller, FromCaller>;
  /** Whether the last line of standard output is unfinished. */
  isMidLine = false;
  private readonly decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  private readonly untaken: number[] = [];
  private untakenBytes = 0;
  private isReading = false;
  private held: { chunks: [StreamName, Buffer][]; bytes: number } | undefined;
  private readonly onInput = (chunk: Buffer) => this.typed(chunk);
  private readonly onInputEnd = () => this.inputEnded();

  constructor(link: Link<ToCaller, FromCaller>) {
    this.link = link;
  }

  /** Whether `aside` can put a question to a person. */
  get canAsk(): boolean {
    return this.isReading && !process.stdin.readableEnded && process.stderr.isTTY && hasKeyboard();
  }

  start(): void {
    this.isReading = true;
    process.stdin.on('data', this.onInput).on('end', this.onInputEnd).on('error', this.onInputEnd).resume();
  }

  stop(): void {
    if (this.isReading) process.stdin.off('data', this.onInput).off('end', this.onInputEnd).pause();
  }

  inputTaken(): void {
    const wasFull = this.untakenBytes > UNTAKEN_BYTES;
    this.untakenBytes -= this.untaken.shift() ?? 0;
    if (wasFull && this.untakenBytes <= UNTAKEN_BYTES) process.stdin.resume();
  }

  show(name: StreamName, chunk: Buffer): void {
    const { held } = this;
    if (!held) this.draw(name, chunk);
    else {
      held.chunks.push([name, chunk]);
      held.bytes += chunk.length;
      if (held.bytes > HELD_BYTES) this.link.socket.pause();
    }
  }

  /** Says something of boxlog's own while the task runs. */
  tell(message: string): void {
    warn(message);
  }

  /** Runs `ask` with the terminal to itself, so that the task can neither read the answer nor reword the question. */
  async aside<T>(ask: () => Promise<T>): Promise<T> {
    process.stdin.off('data', this.onInput);
    this.hold();
    try {
      return await ask();
    } finally {
      this.release();
      process.stdin.on('data', this.onInput).resume();
    }
  }

  protected hold(): void {
    this.held ??= { chunks: [], bytes: 0 };
  }

  protected release(): void {
    const { chunks = [], bytes = 0 } = this.held ?? {};
    this.held = undefined;
    if (bytes > HELD_BYTES) this.link.socket.resume();
    for (const [name, chunk] of chunks) this.draw(name, chunk);
  }

  protected draw(name: StreamName, chunk: Buffer): void {
    const stream = process[name];
    if (name === 'stdout' && chunk.length > 0) this.isMidLine = chunk.at(-1) !== 0x0a;
    const text = () => this.decoders[name].decode(chunk, { stream: true }).replace(/\r\n?/g, '\n');
    this.write(stream, stream.isTTY ? forStream(stream, text()) : chunk);
  }

  protected typed(chunk: Buffer): void {
    this.link.send({ op: 'stdin' }, chunk);
    this.untaken.push(chunk.length);
    this.untakenBytes += chunk.length;
    if (this.untakenBytes > UNTAKEN_BYTES) process.stdin.pause();
  }

  protected inputEnded(): void {
    this.link.send({ op: 'stdin-end' });
  }

  protected write(stream: NodeJS.WriteStream, shown: string | Buffer): void {
    const { socket } = this.link;
    if (stream.errored || stream.write(shown) || socket.isPaused()) return;
    socket.pause();
    void drained(stream).then(() => socket.resume());
  }
}
