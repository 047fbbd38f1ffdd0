import { MOST_TOKENS, type ModelUsage, type ResultReport, type Terms } from '../../../shared/link/model.ts';
import { membersOf, textOf } from '../json.ts';
import { TRANSCRIPT_CHARS, TRANSCRIPT_PARTS } from '../limits.ts';
import { ThinkingClock } from './thinking.ts';

const BYTES_A_TOKEN = 4;

/** Undefined for anything that is no count, so that it is estimated and never taken for zero. */
export function countOf(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? Math.min(Math.ceil(value), MOST_TOKENS) : undefined;
}

export const inputOf = ({ input = 0, cacheRead = 0, cacheWrite = 0 }: ModelUsage): number =>
  input + cacheRead + cacheWrite;

/** What a reply has said so far. */
export class Tally {
  /** Something came that the API would send, so the model has started. */
  isStarted = false;
  /** The reply has said that it is over, so its usage is final. */
  isFinished = false;
  /** A count of the output has come. It is final if the reply then ends in good order. */
  isCounted = false;
  /** The work goes on in the background, so what was relayed says nothing of what will be used. */
  outlivesReply = false;
  id: string | undefined;
  model: string | undefined;
  stop: string | undefined;
  error: string | undefined;
  terms: Terms = {};
  /** As last reported, by the model that answers. */
  usage: ModelUsage = {};
  /** What the usage leaves out, such as searches, and the work of other models. */
  extras: ModelUsage = {};
  helpers: ModelUsage[] = [];
  /** Runs from where a reader starts it until the next output. */
  thinking = new ThinkingClock();
  private readonly parts = new Map<unknown, string>();
  private chars = 0;
  private relayedTokens = 0;

  get text(): string {
    return [...this.parts.values()].filter(Boolean).join('\n');
  }

  start(id: unknown, model: unknown): void {
    this.isStarted = true;
    this.id ??= textOf(id);
    this.model = textOf(model) || this.model;
  }

  /** Counts output that is not recorded, such as thinking. A piece of a stream is at least one token. */
  count(piece: unknown): void {
    if (typeof piece === 'string' && piece) this.relayedTokens += Math.max(Buffer.byteLength(piece) / BYTES_A_TOKEN, 1);
  }

  /** Counts output, and adds it to one part of the text. */
  add(part: unknown, piece: unknown): void {
    if (typeof piece !== 'string') return;
    if (piece) this.thinking.stop();
    this.count(piece);
    this.keep(part, (this.parts.get(part) ?? '') + piece);
  }

  /** Takes the whole of a part, some of which may have been streamed. */
  set(part: unknown, text: string): void {
    if (text) this.thinking.stop();
    this.count(text.slice(this.parts.get(part)?.length));
    this.keep(part, text);
  }

  /** For a reply that gives all of its output again at the end. */
  forgetOutput(): void {
    this.parts.clear();
    this.chars = 0;
    this.relayedTokens = 0;
    this.extras = {};
  }

  /** Takes the error object of any of the services. */
  fail(error: unknown): void {
    const { type, code, status, message } = membersOf(error);
    const kind = [code, status, type].find((name) => typeof name === 'string');
    this.error = [kind, textOf(message) ?? textOf(error)].filter(Boolean).join(': ') || 'The service gave no reason.';
  }

  /**
   * What to charge for a reply with a good status. Only final and plausible counts are taken as exact. `mostOutput` is
   * the request's limit, and 0 for an embedding.
   */
  used(likelyInput: number | undefined, mostOutput: number): Pick<ResultReport, 'used' | 'estimated'> {
    const { usage, helpers, extras, model } = this;
    if (!this.isStarted && this.error === undefined && this.relayedTokens === 0) return {};
    const hasInput = usage.input !== undefined && inputOf(usage) + helpers.length > 0;
    const hasOutput =
      mostOutput === 0 || (usage.output !== undefined && (usage.output > 0 || this.relayedTokens === 0));
    const isExact = this.isFinished && hasInput && hasOutput;
    if (this.outlivesReply && !isExact) return {};
    const withThinking = Math.min(this.relayedTokens + this.thinking.tokens, mostOutput);
    const output = isExact ? usage.output : Math.ceil(Math.max(usage.output ?? 0, this.relayedTokens, withThinking));
    const input = hasInput ? usage.input : likelyInput;
    return { used: [{ ...usage, ...extras, model, input, output }, ...helpers], estimated: !isExact };
  }

  private keep(part: unknown, text: string): void {
    const chars = this.chars + text.length - (this.parts.get(part)?.length ?? 0);
    if (chars > TRANSCRIPT_CHARS || (this.parts.size >= TRANSCRIPT_PARTS && !this.parts.has(part))) return;
    this.chars = chars;
    this.parts.set(part, text);
  }
}
