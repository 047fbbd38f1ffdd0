import { encodeFields } from '../../shared/fields.ts';
import { KeyedLock } from '../../shared/semaphore.ts';
import { Apps } from '../apps/apps.ts';
import { Readers } from '../apps/readers.ts';
import type { StartTask } from '../apps/types.ts';
import type { BrokerPool } from '../brokers/pool.ts';
import { BrokerService } from '../brokers/service.ts';
import { WorkerEvents } from '../brokers/worker-events.ts';
import { Approvals } from '../calls/approvals.ts';
import { Calls } from '../calls/calls.ts';
import { createFiles } from '../files/index.ts';
import type { Log } from '../log/log.ts';
import { Metering } from '../metering/metering.ts';
import { Observers } from '../observed/index.ts';
import { roomForKeep } from '../observed/keep-room.ts';
import { programsRun } from '../observed/programs.ts';
import { Callers } from '../people/callers.ts';
import { People } from '../people/people.ts';
import { DailyLimits } from '../policy/daily-limits.ts';
import { Decoys } from '../policy/decoys.ts';
import type { Policy } from '../policy/policy.ts';
import { knownNames } from '../policy/unmatched.ts';
import { Proofs } from '../proofs/index.ts';
import { createSandbox } from '../sandbox/index.ts';
import { Archiver } from '../state/archiver.ts';
import { Integrity } from '../state/integrity.ts';
import { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { State } from '../state/records.ts';
import { TaskViews } from '../state/views.ts';
import type { Settings } from '../system/settings.ts';
import { Controls } from '../tasks/controls.ts';
import { FileControls } from '../tasks/file-controls.ts';
import { readSpec } from '../tasks/spec-defaults.ts';
import { Supervisor } from '../tasks/supervisor.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { BearerTokens } from '../vault/tokens.ts';
import type { Vault } from '../vault/vault.ts';

export type Box = ReturnType<typeof assemble>;

/** What a boot opens before all else. */
interface Opened {
  settings: Settings;
  log: Log<State>;
  vault: Vault;
  secrets: TaskSecrets;
  tokens: BearerTokens;
  policy: Policy;
  pool: BrokerPool;
  warn(message: string): void;
}

/** Every part of the core, each given the parts that it uses. Nothing is started here. */
export function assemble({ settings, log, vault, secrets, tokens, policy, pool, warn }: Opened) {
  const { home, isolated, vaultFile, cacheEntries } = settings;
  const journal = new Journal(log, secrets, cacheEntries);
  const live = new Map<string, LiveTask>();
  const taskLocks = new KeyedLock();
  const views = new TaskViews(journal, secrets, home, live, cacheEntries);
  const apps = new Apps(journal, vault);
  policy.known = () => knownNames({ apps, journal });
  const dailyLimits = new DailyLimits({ journal, policy, apps });
  const people = new People(journal);
  const callers = new Callers(journal, people, tokens);
  const observers = new Observers({ journal });
  const decoys = new Decoys({ policy, tokens, isolated });
  const proofs = new Proofs({ settings, log, journal, warn });
  const startTask: StartTask = async (app, spec) =>
    views.view((await supervisor.create(readSpec(spec, base), { app })).lifecycle.task.record);
  const base = { settings, journal, vault, secrets, policy, dailyLimits, decoys, observers, views, apps, taskLocks };

  const sandbox = createSandbox({ home, isolated, vaultFile });
  const approvals = new Approvals(base);
  const calls = new Calls({ ...base, approvals, startTask });
  const metering = new Metering({ ...base, approvals });
  // A step counts on the task's files, and on the view that they lie on.
  const flush = (id: string): Promise<void> => files.flushView(id)?.then(() => sandbox.flush(id)) ?? sandbox.flush(id);
  const events = new WorkerEvents({ ...base, sandbox: { ...sandbox, flush } });
  const service = new BrokerService({ ...base, calls, approvals, metering });

  const files = createFiles({
    home,
    isolated,
    log: {
      *tasks(only) {
        for (const record of journal.state.tasks.values(only)) yield views.forFiles(record);
      },
      task: (id) => (journal.state.tasks.has(id) ? views.forFiles(views.record(id)) : undefined),
      roomForKeep: ({ id, spec }) => roomForKeep(journal.stored, id, spec.quota.totalBytes),
      programsRun: (id) => programsRun(journal.stored, id),
      storedBytes: (id, fields) => Buffer.byteLength(encodeFields('keep', fields, journal.scrubberOf(id))),
      recordKeep: async (id, fields) => void (await journal.write(id, ['keep', fields])),
    },
  });
  const taskParts = { ...base, sandbox, files, pool, service, events, approvals, metering, warn };
  const supervisor = new Supervisor(taskParts, live);
  const controls = new Controls(taskParts, supervisor);
  const fileControls = new FileControls(taskParts, supervisor);
  const readers = new Readers({ ...base, proofs, startTask, diff: (id) => fileControls.diff(id), warn });

  const integrity = new Integrity({ settings, log, journal, warn });
  const archiver = new Archiver({ log, integrity, readers, warn });

  return {
    ...base,
    log,
    integrity,
    archiver,
    proofs,
    tokens,
    people,
    callers,
    live,
    approvals,
    calls,
    metering,
    service,
    files,
    supervisor,
    controls,
    fileControls,
    readers,
    warn,
  };
}
