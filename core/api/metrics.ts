import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { STATUS } from '../../shared/errors.ts';
import { TASK_STATES } from '../../shared/events.ts';
import type { Caller } from '../people/caller.ts';
import { launcherLabel } from '../state/shelves.ts';
import { COST_KINDS, EVERYONE, spenderOf, TOKEN_KINDS } from '../state/spending.ts';
import { diskSpace } from '../system/space.ts';
import type { Parts } from './parts.ts';

export type MetricsParts = Parts<'journal' | 'live' | 'service' | 'readers' | 'settings' | 'integrity'>;

type Samples = number | [label: string, value: number][];

/** How many tasks are in each state, or have each label: of all, or of one launcher's. */
export function countTasks(
  { journal }: Parts<'journal'>,
  launcher?: Caller,
  labels: readonly string[] = TASK_STATES,
): Record<string, number> {
  const counts = journal.state.tasks.counts();
  const countOf = (label: string): number => counts.get(launcher ? launcherLabel(launcher, label) : label) ?? 0;
  return Object.fromEntries(labels.map((label) => [label, countOf(label)]));
}

function adderTo(registry: Registry) {
  return (
    Kind: typeof Counter | typeof Gauge,
    name: string,
    help: string,
    read: () => Samples,
    label?: string,
  ): void => {
    const metric: Counter | Gauge = new Kind({
      name,
      help,
      labelNames: label ? [label] : [],
      registers: [registry],
      collect() {
        const samples = read();
        metric.reset();
        if (typeof samples === 'number') metric.inc(samples);
        else for (const [value, count] of samples) metric.inc({ [label as string]: value }, count);
      },
    });
  };
}

/** The metrics about tasks: about all of them, or only about a launcher's own. */
export function taskMetrics(parts: Parts<'journal' | 'live'>, launcher?: Caller): Registry {
  const registry = new Registry();
  const add = adderTo(registry);
  const live = () =>
    [...parts.live.values()].filter(({ record }) => record.live && (!launcher || launcher.owns(record)));
  const perTask = (field: 'usedBytes' | 'totalBytes') => (): Samples =>
    live().map(({ id, quota }) => [id, quota[field]]);
  const pending = (): number => live().reduce((sum, task) => sum + task.live.pendingApprovals.size, 0);
  const { spent } = parts.journal.state;
  const totals = () => spent.get(launcher ? spenderOf(launcher) : EVERYONE);
  const cents = (): Samples => COST_KINDS.map((kind) => [kind, totals()?.cents[kind] ?? 0]);
  const tokens = (): Samples => TOKEN_KINDS.map((kind) => [kind, totals()?.tokens[kind] ?? 0]);

  add(Gauge, 'boxlog_task_quota_used_bytes', 'Bytes that a live task has used.', perTask('usedBytes'), 'task');
  add(Gauge, 'boxlog_task_quota_limit_bytes', 'Bytes that a live task may use.', perTask('totalBytes'), 'task');
  add(Gauge, 'boxlog_tasks', 'Tasks in the log.', () => Object.entries(countTasks(parts, launcher)), 'state');
  add(Gauge, 'boxlog_approvals_pending', 'Approvals that wait for an answer.', pending);
  add(Counter, 'boxlog_cost_cents_total', 'US cents spent, over the whole log.', cents, 'kind');
  add(Counter, 'boxlog_model_tokens_total', 'Tokens of models, over the whole log.', tokens, 'kind');
  return registry;
}

/** Values are read when they are scraped, so an event costs one addition. Every label is a word of the core's own. */
export function createMetrics(parts: MetricsParts): Registry {
  const { journal, service, readers, settings, integrity } = parts;
  const registry = taskMetrics(parts);
  const add = adderTo(registry);

  const events = new Map<string, number>();
  const appendSeconds = new Histogram({
    name: 'boxlog_append_seconds',
    help: 'Time to write and fsync one group of events.',
    buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
    registers: [registry],
  });
  journal.onCommit((lines, seconds) => {
    appendSeconds.observe(seconds);
    for (const { type } of lines) events.set(type, (events.get(type) ?? 0) + 1);
  });

  const refusals = (): Samples =>
    Object.keys(STATUS).map((code) => [code, service.refusals[code as keyof typeof STATUS] ?? 0]);
  const lags = (): Samples => readers.status().map(({ name, lagEvents }) => [name, lagEvents]);

  add(Counter, 'boxlog_refused_total', "Tasks' requests that were refused.", refusals, 'code');
  add(Counter, 'boxlog_events_total', 'Events written.', () => [...events], 'type');
  add(Counter, 'boxlog_secrets_scrubbed_total', 'Secrets hidden in events.', () => journal.masks);
  add(Counter, 'boxlog_broker_restarts_total', 'Brokers that died and were replaced.', () => service.restarts);
  add(Counter, 'boxlog_otel_spans_dropped_total', "Tasks' spans that were not logged.", () => service.droppedSpans);
  add(Gauge, 'boxlog_paused', '1 while the kill switch is on.', () => Number(journal.isPaused));
  add(Gauge, 'boxlog_log_bytes', 'The size of the log, with its archives unpacked.', () => journal.head.bytes);
  add(Gauge, 'boxlog_log_damaged', '1 if the log has damage that no admin has accepted.', () =>
    Number(integrity.status().state === 'damaged'),
  );
  add(Gauge, 'boxlog_reader_lag_events', 'Events that a log reader has yet to be given.', lags, 'reader');
  add(Gauge, 'boxlog_disk_free_bytes', "Free space on the log's disk.", () => diskSpace(settings.home.root).freeBytes);
  add(Gauge, 'boxlog_disk_size_bytes', "The size of the log's disk.", () => diskSpace(settings.home.root).sizeBytes);
  add(Gauge, 'process_resident_memory_bytes', "The core's resident memory.", () => process.memoryUsage.rss());
  return registry;
}
