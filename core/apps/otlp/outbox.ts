import { KIB } from '../../../shared/limits.ts';
import { cutBetweenWords } from '../one-line.ts';
import type { ReaderBox } from '../types.ts';
import { charsOf, encodeExport, type Span, withoutContent } from './encode.ts';
import { Receiver } from './receiver.ts';

/** A request is written in one turn of the event loop, and so is kept small. */
const REQUEST_SPANS = 256;
const REQUEST_CHARS = 512 * KIB;
const REASON_CHARS = 300;

/** The spans that the receiver has yet to take. Those that it has taken are not sent again after a failure. */
export class Outbox {
  private readonly box: ReaderBox;
  private readonly receiver: Receiver;
  private readonly spans: Span[] = [];
  private chars = 0;

  constructor(box: ReaderBox) {
    this.box = box;
    this.receiver = new Receiver(box);
  }

  get isFull(): boolean {
    return this.spans.length >= REQUEST_SPANS || this.chars >= REQUEST_CHARS;
  }

  add(span: Span | undefined): void {
    if (!span) return;
    this.spans.push(span);
    this.chars += charsOf(span);
  }

  /** Resolves once it is empty. If this rejects, all that the receiver did not take is still here. */
  async flush(): Promise<void> {
    if (this.spans.length > 0) await this.sendFirst(this.spans.length);
    this.chars = 0;
  }

  /** A request that is refused goes in halves, until the span at fault stands alone. */
  private async sendFirst(count: number): Promise<void> {
    const sent = this.spans.slice(0, count);
    const { seq } = sent[0] as Span;
    const post = (spans: Span[]) => this.receiver.post(encodeExport(spans, this.box.id));
    const { isRefused, status, rejected } = await post(sent);
    if (isRefused && count > 1) {
      await this.sendFirst(count >> 1);
      return this.sendFirst(count - (count >> 1));
    }
    if (isRefused) {
      const bare = await post(sent.map(withoutContent));
      // A span that is refused even without its content shows a fault in the receiver. Going on would drop every span.
      if (bare.isRefused) throw this.receiver.failed(bare.status);
    }
    this.spans.splice(0, count);
    if (isRefused) {
      await this.box.note({ problem: 'The trace receiver took this event only without its content.', seq, status });
    } else if (rejected) {
      const problem = 'The trace receiver dropped spans from a request that it took.';
      const reason = cutBetweenWords(rejected.reason, REASON_CHARS).toWellFormed();
      await this.box.note({ problem, count: rejected.count, near: seq, reason });
    }
  }
}
