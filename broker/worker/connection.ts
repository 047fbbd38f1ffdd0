import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, type ErrorCode, messageOf, Refusal } from '../../shared/errors.ts';
import { parseWithBigints } from '../../shared/json/bigints.ts';
import { answerOfLine, type Exchange, type Transport } from './transport/types.ts';

const RETRY_MS = 60_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;

export interface ClientOptions {
  /** The broker's socket. By default `BOX_SOCKET`. */
  socket?: string;
  /** How long to keep trying while the box is paused or restarting. By default a minute; may be `Infinity`. */
  retryMs?: number;
}

export interface RequestOptions {
  /** Stops waiting and rejects with the signal's reason. What the box has received may still be logged or run. */
  signal?: AbortSignal;
}

export interface SendOptions extends RequestOptions {
  /** The request has no key, so it must not be sent again once the broker may have read it. */
  once?: boolean;
}

/** The broker gave no answer. */
export class Unreachable extends Error {
  /** False when the request never left, so that nothing can have been written. */
  readonly maybeWritten: boolean;

  constructor(socket: string, cause: unknown, maybeWritten: boolean) {
    const outcome = maybeWritten ? 'The request may have been logged.' : 'Has the task ended?';
    super(`The broker at ${socket} does not answer (${codeOf(cause) ?? messageOf(cause)}). ${outcome}`, { cause });
    this.maybeWritten = maybeWritten;
  }
}

/** Carries JSON text to and from one task's broker. Idle connections do not keep the process alive. */
export class Connection {
  private readonly socket: string;
  private readonly retryMs: number;
  private readonly exchange: Exchange;

  constructor(transport: Transport, { socket = process.env.BOX_SOCKET, retryMs = RETRY_MS }: ClientOptions = {}) {
    if (!socket) {
      throw new Error('BOX_SOCKET is not set, so this is not inside a task. Start one with: boxlog run -- COMMAND');
    }
    this.socket = socket;
    this.retryMs = retryMs;
    this.exchange = transport(socket);
  }

  /**
   * POSTs `body`, or GETs without one, and resolves to the text of the 200 answer. A 503 or a broker that is away is
   * tried again for `retryMs`. Rejects with a `Refusal` or `Unreachable`.
   */
  send(path: string, body?: string, options?: SendOptions): Promise<string> {
    return this.retry(path, body, options, (text) => text);
  }

  /**
   * Logs steps that have keys, in order, and resolves to each one's event or refusal. While the box refuses one as
   * `unavailable`, all are sent again, as by `send`.
   */
  sendSteps(steps: string[]): Promise<(string | Refusal)[]> {
    return this.retry('/stream', `${steps.join('\n')}\n`, undefined, (text) =>
      text.split('\n', steps.length).map((line) => {
        const { status } = answerOfLine(line);
        if (status === 200) return line;
        const refusal = refusalOf(status, line);
        if (refusal instanceof Refusal && refusal.code !== 'unavailable') return refusal;
        throw refusal;
      }),
    );
  }

  /** Like `send`, parsed, and sent again for as long as the answer is that an approval is pending. */
  async decide<T>(path: string, body: string, options?: RequestOptions): Promise<T> {
    for (;;) {
      const answer = parseWithBigints<T & { pending?: true }>(await this.send(path, body, options));
      if (answer.pending !== true) return answer;
    }
  }

  /** What `read` throws counts as the broker's answer. */
  private async retry<T>(
    path: string,
    body: string | undefined,
    options: SendOptions | undefined,
    read: (text: string) => T,
  ): Promise<T> {
    const { signal, once } = options ?? {};
    let maybeWritten = false;
    // Pauses are added up rather than read off the clock, which runs on while a paused box keeps its workers frozen.
    for (let pausedMs = 0; ; ) {
      signal?.throwIfAborted();
      let sent = false;
      try {
        const { status, text } = await this.exchange(path, body, signal, () => {
          sent = true;
        });
        if (status !== 200) throw refusalOf(status, text);
        return read(text);
      } catch (error) {
        signal?.throwIfAborted();
        const late = pausedMs >= this.retryMs;
        if (error instanceof Refusal) {
          if (error.code !== 'unavailable' || late) throw error;
        } else {
          maybeWritten ||= sent && body !== undefined;
          if (late || (once && sent) || codeOf(error) === 'EACCES') {
            throw new Unreachable(this.socket, error, maybeWritten);
          }
        }
      }
      const pauseMs = Math.min(FIRST_PAUSE_MS + pausedMs / 2, LONGEST_PAUSE_MS);
      pausedMs += pauseMs;
      await sleep(pauseMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}

/** An answer that is not in the broker's form comes from its HTTP server, and says nothing of what was written. */
function refusalOf(status: number, text: string): Error {
  try {
    const { code, error } = JSON.parse(text) as { code: ErrorCode; error: string };
    return new Refusal(code, error);
  } catch {
    return new Error(`HTTP ${status}`);
  }
}
