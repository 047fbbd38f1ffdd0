import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { Refusal } from '../../shared/errors.ts';
import type { TerminalSize } from '../../shared/link/attach.ts';
import { Modes } from '../../shared/terminal/modes.ts';
import { SequenceReader } from '../../shared/terminal/sequences.ts';
import type { Worker } from '../sandbox/types.ts';
import { turns } from '../system/turns.ts';

/** Someone at the other end of a worker's input and output, as `boxlog run` and `boxlog attach` are. */
export interface Attachment {
  input: Readable;
  /** Resolves once it has room for more. */
  output(stream: 'stdout' | 'stderr', chunk: Buffer): Promise<void>;
  /** Shows a sentence of the box's own. */
  tell(text: string): void;
  size?: TerminalSize;
  /** What the task is to find in its home, as `shared/seed.ts` describes it. */
  seed?: Uint8Array;
}

const USUAL_SIZE: TerminalSize = { columns: 80, rows: 24 };
const MOST_JOINED = 8;
const SLICE_BYTES = 2048;

/** Those who are attached to one task: whoever started it, and those who joined later. */
export class Attachments {
  /** The size of the terminal that last joined or changed. */
  size: TerminalSize;
  /** What the task has changed about its terminal, for those who join later. */
  readonly modes = new Modes();
  private readonly hasTerminal: boolean;
  private readonly joined = new Set<Attachment>();
  private readonly decoder = new StringDecoder();
  private readonly sequences = new SequenceReader();
  private starter: Attachment | undefined;
  private worker: Worker | undefined;
  /** Ends the worker's wait for room, when those whom it waits for change. */
  private stopWaiting = (): void => {};

  constructor(hasTerminal: boolean, starter: Attachment | undefined) {
    this.hasTerminal = hasTerminal;
    this.starter = starter;
    this.size = starter?.size ?? USUAL_SIZE;
  }

  connect(worker: Worker): void {
    const { starter } = this;
    this.worker = worker;
    // A worker need not read its input.
    worker.stdin.on('error', () => starter?.input.resume());
    if (this.hasTerminal) {
      worker.stdin.setMaxListeners(2 * MOST_JOINED);
      for (const one of this.everyone()) this.takeKeys(one);
      this.resize();
    } else if (starter) starter.input.pipe(worker.stdin);
    else worker.stdin.end();
  }

  /** From now on it gets the output. It can type only if the task has a terminal. */
  join(attachment: Attachment): void {
    if (this.joined.size >= MOST_JOINED) {
      throw new Refusal('conflict', `At most ${MOST_JOINED} can join a task. Detach one of them first.`);
    }
    this.joined.add(attachment);
    if (this.hasTerminal) this.takeKeys(attachment);
    else attachment.input.resume();
    if (this.hasTerminal) this.resize(attachment.size);
    if (!this.starter) this.stopWaiting();
  }

  leave(attachment: Attachment): void {
    attachment.input.unpipe();
    this.joined.delete(attachment);
    if (attachment === this.starter) {
      this.starter = undefined;
      if (!this.hasTerminal) this.worker?.stdin.end();
    }
    if (!this.starter) this.stopWaiting();
  }

  resize(size = this.size): void {
    this.size = size;
    this.worker?.resize?.(size);
  }

  /** Searches a terminal's output for its modes, a slice at a time. Resolves to the milliseconds of work that this took. */
  async noteModes(chunk: Buffer): Promise<number> {
    const turn = turns();
    let tookMs = 0;
    for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
      if (at > 0 && turn.isOver()) await turn.next();
      const began = performance.now();
      this.modes.see(this.sequences.read(this.decoder.write(chunk.subarray(at, at + SLICE_BYTES))));
      tookMs += performance.now() - began;
    }
    return tookMs;
  }

  /** Resolves once the worker may print more: when its starter has room or, without one, the quickest of the rest. */
  async show(stream: 'stdout' | 'stderr', chunk: Buffer): Promise<void> {
    const sent = [...this.joined].map((one) => one.output(stream, chunk));
    const awaited = this.starter ? [this.starter.output(stream, chunk)] : sent;
    if (awaited.length === 0) return;
    await new Promise<void>((resolve) => {
      this.stopWaiting = resolve;
      for (const one of awaited) void one.then(resolve);
    });
  }

  tell(text: string): void {
    for (const one of this.everyone()) one.tell(text);
  }

  private everyone(): Attachment[] {
    return [this.starter ?? [], ...this.joined].flat();
  }

  private takeKeys({ input }: Attachment): void {
    if (this.worker) input.pipe(this.worker.stdin, { end: false });
  }
}
