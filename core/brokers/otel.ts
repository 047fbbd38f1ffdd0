import { createHmac, randomBytes } from 'node:crypto';
import type { Assignment } from '../../shared/link/messages.ts';
import { endpointVariables, OTEL_DEFAULTS, OTEL_PATH } from '../../shared/otlp/variables.ts';
import type { LiveTask } from '../state/live-task.ts';

const PATH_KEY = randomBytes(32);

/** Without isolation a task's proxy is on the machine's loopback, where only this keeps others from writing as the task. */
const pathFor = ({ id }: LiveTask): string =>
  OTEL_PATH + createHmac('sha256', PATH_KEY).update(id).digest('hex').slice(0, 32);

/** For the task's broker. */
export function otelAssignment(task: LiveTask): Assignment['otel'] {
  return task.spec.otel ? { path: pathFor(task), content: task.spec.record.content } : undefined;
}

/** For the task's worker: the variables of its spec, and those that send its traces to its broker. */
export function envWithOtel(task: LiveTask, proxyUrl: string): Record<string, string> {
  const { otel, env } = task.spec;
  return otel ? { ...OTEL_DEFAULTS, ...env, ...endpointVariables(proxyUrl + pathFor(task)) } : env;
}
