import * as z from 'zod/mini';
import type { Health, Sample, Status } from '../../../shared/admin.ts';
import { TASK_STATES } from '../../../shared/events.ts';
import type { Role } from '../../../shared/people.ts';
import type { Caller } from '../../people/caller.ts';
import { diskSpace, roomAt } from '../../system/space.ts';
import { countTasks, type MetricsParts } from '../metrics.ts';
import type { Parts } from '../parts.ts';
import { type Route, route } from '../route.ts';
import { metricsRoutes } from './metrics.ts';

const SAMPLE_EVERY_MS = 2000;
const SAMPLES = 900;

export function portalUrl({ settings: { listen, port } }: Parts<'settings'>): string | undefined {
  const host = { '0.0.0.0': '127.0.0.1', '::': '[::1]' }[listen] ?? (listen.includes(':') ? `[${listen}]` : listen);
  return port === 0 ? undefined : `http://${host}:${port}/`;
}

export function statusRoutes(
  box: MetricsParts & Parts<'controls' | 'supervisor' | 'vault' | 'policy' | 'stop'>,
): Route[] {
  const { journal, integrity, service, controls, settings } = box;
  const startedAt = new Date().toISOString();

  const history: Sample[] = [];
  const sample = (): void => {
    const { seq, bytes } = journal.head;
    const refused = Object.values(service.refusals).reduce((sum, count) => sum + count, 0);
    if (history.push({ at: new Date().toISOString(), seq, logBytes: bytes, refused }) > SAMPLES) history.shift();
  };
  sample();
  setInterval(sample, SAMPLE_EVERY_MS).unref();

  const health = (): Health => {
    const chain = integrity.status().state;
    return { ok: chain !== 'damaged', startedAt, paused: journal.isPaused, chain };
  };

  const taskCounts = (launcher?: Caller): Pick<Status, 'tasks' | 'unsuccessful'> => {
    const { unsuccessful = 0, ...tasks } = countTasks(box, launcher, [...TASK_STATES, 'unsuccessful']);
    return { tasks, unsuccessful };
  };

  const status = (): Status => {
    const { seq, hash, bytes } = journal.head;
    const { freeBytes, sizeBytes } = diskSpace(settings.home.root);
    return {
      ...health(),
      now: new Date().toISOString(),
      pid: process.pid,
      isolated: settings.isolated,
      draining: box.supervisor.draining,
      url: portalUrl(box),
      log: { seq, hash, bytes },
      chain: integrity.status(),
      disk: { freeBytes, sizeBytes, reserveBytes: Math.ceil(roomAt(settings.home.root).reserve) },
      ...taskCounts(),
      refused: service.refusals,
      secretsScrubbed: journal.masks,
      readers: box.readers.status(),
      logProblem: journal.problem,
      vaultProblem: box.vault.problem,
      policyProblem: box.policy.problem,
    };
  };

  /** What is left for a launcher: nothing of anyone else's tasks, or of how the box is set up. */
  const statusOfOwn = (caller: Caller): Status => {
    return {
      ...status(),
      ...taskCounts(caller),
      refused: {},
      secretsScrubbed: 0,
      readers: [],
      vaultProblem: undefined,
      policyProblem: undefined,
    };
  };

  const killSwitch = (name: 'pause' | 'resume', role: Role, summary: string): Route =>
    route({
      method: 'post',
      path: `/api/${name}`,
      summary,
      role,
      handle: ({ caller }) => controls[name](caller.who('by')).then(health),
    });

  return [
    route({
      method: 'get',
      path: '/api/health',
      summary: 'Whether the box is well.',
      role: 'anyone',
      handle: health,
    }),
    route({
      method: 'get',
      path: '/api/status',
      summary: "The log's head, the chain, the disk and the readers.",
      role: 'viewer',
      launchers: 'narrowed',
      handle: ({ caller }) => (caller.ownOnly ? statusOfOwn(caller) : status()),
    }),
    route({
      method: 'get',
      path: '/api/history',
      summary: 'Running totals every 2 seconds for the last 30 minutes, since the core started.',
      role: 'viewer',
      handle: () => history,
    }),
    killSwitch(
      'pause',
      'approver',
      'Freeze workers, start no task, and refuse new steps, calls and questions with 503.',
    ),
    killSwitch('resume', 'admin', 'Turn the kill switch off.'),
    route({
      method: 'post',
      path: '/api/stop',
      summary: 'Stop the core, at once or when its live tasks have ended.',
      role: 'admin',
      body: z.object({ drain: z._default(z.boolean(), false) }),
      handle({ body, response }) {
        response.on('close', () => box.stop(body.drain));
        return status();
      },
    }),
    ...metricsRoutes(box),
  ];
}
