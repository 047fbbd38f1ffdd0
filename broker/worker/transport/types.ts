import { BROKER_CONNECTIONS } from '../../../shared/limits.ts';

/** Room for every approval that a task may have pending, and as much again for the task's other processes. */
export const CONNECTIONS = BROKER_CONNECTIONS / 2;

export interface Answer {
  status: number;
  text: string;
}

/** A line of `/stream`'s answer, as an answer of its own. A refusal is told apart by its `code`, not by its status. */
export const answerOfLine = (text: string): Answer => ({ status: text.startsWith('{"seq":') ? 200 : 400, text });

/**
 * One HTTP request, with no retry and no timeout: a POST of `body`, or a GET without one. It calls `onSent` as soon as
 * the broker could read any of it.
 */
export type Exchange = (
  path: string,
  body: string | undefined,
  signal: AbortSignal | undefined,
  onSent: () => void,
) => Promise<Answer>;

/** Keeps connections to a Unix socket. Idle ones do not keep the process alive. */
export type Transport = (socketPath: string) => Exchange;
