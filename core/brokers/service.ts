import type { ErrorCode } from '../../shared/errors.ts';
import type { RefusalCounts } from '../../shared/events.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import type { Assignment, Conditions, Request } from '../../shared/link/messages.ts';
import { proxyVariablesOf } from '../../shared/outbound.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import type { Apps } from '../apps/apps.ts';
import type { Approvals } from '../calls/approvals.ts';
import type { Calls } from '../calls/calls.ts';
import { joinLines } from '../log/stored-log.ts';
import type { Metering } from '../metering/metering.ts';
import type { Observers } from '../observed/index.ts';
import type { Decoys } from '../policy/decoys.ts';
import { uidsOf } from '../state/identity.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Payload } from '../state/payload.ts';
import type { TaskViews } from '../state/views.ts';
import type { Settings } from '../system/settings.ts';
import type { Vault } from '../vault/vault.ts';
import { checkFields, checkText } from './check-fields.ts';
import { HostQuestions } from './host-questions.ts';
import { otelAssignment } from './otel.ts';
import type { Served } from './replies.ts';
import { upstreamRoutes } from './upstreams.ts';

interface Parts {
  settings: Settings;
  journal: Journal;
  vault: Vault;
  apps: Apps;
  views: TaskViews;
  observers: Observers;
  calls: Calls;
  metering: Metering;
  approvals: Approvals;
  decoys: Decoys;
  taskLocks: KeyedLock;
}

/** All that a broker is told, and all that it may ask for. Each request is about the broker's own task and no other. */
export class BrokerService {
  /** Since the core started, over all tasks. */
  readonly refusals: RefusalCounts = {};
  restarts = 0;
  droppedSpans = 0;
  private readonly parts: Parts;
  private readonly hostQuestions: HostQuestions;

  constructor(parts: Parts) {
    this.parts = parts;
    this.hostQuestions = new HostQuestions(parts);
  }

  assignment(task: LiveTask): Assignment {
    const { id, spec, quota, record } = task;
    const { home, isolated, port } = this.parts.settings;
    const uids = uidsOf(id);
    return {
      op: 'assign',
      task: id,
      socket: home.brokerSocket(id),
      socketUid: spec.uid ?? (isolated ? uids.task : undefined),
      brokerUid: isolated ? uids.broker : undefined,
      stepBytes: spec.quota.stepBytes,
      usedBytes: quota.usedBytes,
      tools: spec.tools,
      hosts: spec.hosts,
      askHosts: spec.askHosts,
      privateHosts: record.launcher?.privateHosts,
      proxyVariables: proxyVariablesOf(process.env),
      decoyKey: this.parts.decoys.keyOf(task),
      boxPort: port,
      otel: otelAssignment(task),
    };
  }

  conditions(task: LiveTask): Conditions {
    const { journal, apps, vault } = this.parts;
    const upstreams = upstreamRoutes(task, apps, vault);
    return { op: 'conditions', totalBytes: task.quota.totalBytes, paused: journal.isPaused, upstreams };
  }

  refused(task: LiveTask, counts: RefusalCounts): void {
    for (const [code, count] of Object.entries(counts) as [ErrorCode, number][]) {
      for (const total of [task.refused, this.refusals]) total[code] = (total[code] ?? 0) + count;
    }
  }

  /** Rejects with a Refusal for the worker. */
  async serve(
    task: LiveTask,
    request: Exclude<Request, { op: 'append' }>,
    payload: Payload,
    brokerGone: AbortSignal,
  ): Promise<Served> {
    const { journal, vault, apps, views, observers, calls, approvals } = this.parts;
    const json = (text: string) => ({ outcome: { is: 'json' }, body: text }) as const;
    if (['call', 'ask', 'askHost', 'modelCall'].includes(request.op)) observers.of(task).beforeEvent();
    switch (request.op) {
      case 'call':
        checkText(payload.bytes, 'none');
        return calls.call(task, request, payload);
      case 'ask':
        checkText(payload.bytes, 'none');
        checkFields('question', payload.bytes);
        return json(JSON.stringify(await approvals.question(task, request, payload)));
      case 'modelCall':
      case 'modelResult':
        return { outcome: await this.parts.metering.serve(task, request, payload.bytes, brokerGone) };
      case 'allowed':
      case 'blocked':
        await observers.of(task).network[request.op](request.host);
        return { outcome: { is: 'noted' } };
      case 'askHost':
        return { outcome: { is: await this.hostQuestions.answer(task, request.host) } };
      case 'tripped':
        this.parts.decoys.trip(task, request.where);
        return { outcome: { is: 'noted' } };
      case 'droppedSpans':
        for (const total of [task, this]) total.droppedSpans += request.count;
        return { outcome: { is: 'noted' } };
      case 'quota':
        return json(JSON.stringify(task.quota.usage()));
      case 'task': {
        // The log hides the credentials in these, and the worker needs them.
        const { prompt, command, env } = task.spec;
        return json(JSON.stringify({ ...views.view(task.record), prompt, command, env }));
      }
      case 'tools':
        return json(
          new JsonWriter(vault.scrubber).write(task.spec.tools.flatMap((name) => apps.tool(name)?.listing ?? [])),
        );
      case 'steps': {
        const { stored } = journal;
        const { lines, reached } = stored.page(request.afterLine, { task: task.id, type: 'task.step' });
        const afterLine = reached < stored.lines ? reached : undefined;
        return { outcome: { is: 'page', afterLine }, body: joinLines(lines, '[', ']') };
      }
    }
  }
}
