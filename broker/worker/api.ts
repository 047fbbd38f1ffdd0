import type { EventOf, Task, Tokens, Usage } from '../../shared/events.ts';
import { parseWithBigints, stringifyWithBigints } from '../../shared/json/bigints.ts';
import type { Connection, RequestOptions, SendOptions } from './connection.ts';
import { freshKey } from './keys.ts';

export interface KeyOptions extends RequestOptions {
  /**
   * Names the request, so that sending it again does it once. By default each method call gets a new key, which
   * covers the client's own retries. Choose the key yourself for whatever a resumed worker must not do twice.
   */
  key?: string;
}

export interface Step {
  text: string;
  data?: unknown;
}

export interface Cost {
  /** US cents; fractions are allowed. */
  cents: number;
  what: string;
  model?: string;
  tokens?: Tokens;
}

export interface AskOptions extends KeyOptions {
  costCents?: number;
  payee?: string;
  purpose?: string;
}

export interface ToolInfo {
  name: string;
  description: string;
  /** A JSON Schema. */
  input: Record<string, unknown>;
}

export type CallResult<Output = unknown> = { ok: true; output: Output } | { ok: false; error: string };

export interface ReportedResult {
  ok: boolean;
  output?: unknown;
  error?: string;
}

/**
 * The broker's routes, as typed methods. A write resolves once it is on disk. Every method rejects with a `Refusal`
 * when the box turns the request down, and with `Unreachable` when the broker stays away.
 */
export class BrokerApi {
  private readonly connection: Connection;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** The task and the steps it has logged: how a resumed worker finds its place. */
  async task(options?: RequestOptions): Promise<{ task: Task; steps: Step[] }> {
    return parseWithBigints(await this.connection.send('/task', undefined, options));
  }

  quota(options?: RequestOptions): Promise<Usage> {
    return this.send('/quota', undefined, options);
  }

  tools(options?: RequestOptions): Promise<ToolInfo[]> {
    return this.send('/tools', undefined, options);
  }

  step(text: string, data?: unknown, options: KeyOptions = {}): Promise<EventOf<'task.step'>> {
    return this.send('/step', { text, data, key: options.key ?? freshKey() }, options);
  }

  /**
   * Logs up to 1,000 steps as adjacent lines and resolves to their first and last seq. A batch has no key, so when
   * its answer is lost it is not sent again: the `Unreachable` has `maybeWritten`, and `task()` shows what stands.
   */
  steps(steps: Step[], options?: RequestOptions): Promise<{ first: number; last: number }> {
    return this.send('/steps', steps, { ...options, once: true });
  }

  cost(cost: Cost, options: KeyOptions = {}): Promise<EventOf<'cost'>> {
    return this.send('/cost', { ...cost, key: options.key ?? freshKey() }, options);
  }

  /** Runs a tool in the core, waiting for any approval it needs. A tool that fails or is denied resolves, not `ok`. */
  async call<Output = unknown>(tool: string, input: unknown = {}, options: KeyOptions = {}) {
    const body = stringifyWithBigints({ tool, input, key: options.key ?? freshKey() });
    return this.connection.decide<CallResult<Output>>('/call', body, options);
  }

  /** Resolves to whether a person approved, however long they take. */
  async ask(question: string, { signal, key = freshKey(), ...details }: AskOptions = {}): Promise<boolean> {
    const body = JSON.stringify({ ...details, question, key });
    return (await this.connection.decide<{ approved: boolean }>('/ask', body, { signal })).approved;
  }

  /** Records a tool that the worker runs itself. Pass the event's `key` to `reportResult`. */
  reportCall(tool: string, input: unknown = {}, options: KeyOptions = {}): Promise<EventOf<'tool.call'>> {
    return this.send('/report/call', { tool, input, key: options.key ?? freshKey() }, options);
  }

  reportResult(key: string, result: ReportedResult, options?: RequestOptions): Promise<EventOf<'tool.result'>> {
    return this.send('/report/result', { ...result, key }, options);
  }

  private async send<T>(path: string, body: unknown, options?: SendOptions): Promise<T> {
    return JSON.parse(await this.connection.send(path, JSON.stringify(body), options));
  }
}
