import type { Apps } from '../apps/apps.ts';
import type { Readers } from '../apps/readers.ts';
import type { BrokerService } from '../brokers/service.ts';
import type { Approvals } from '../calls/approvals.ts';
import type { Files } from '../files/types.ts';
import type { Callers } from '../people/callers.ts';
import type { People } from '../people/people.ts';
import type { DailyLimits } from '../policy/daily-limits.ts';
import type { Policy } from '../policy/policy.ts';
import type { Proofs } from '../proofs/index.ts';
import type { Archiver } from '../state/archiver.ts';
import type { Integrity } from '../state/integrity.ts';
import type { Journal } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { TaskViews } from '../state/views.ts';
import type { Settings } from '../system/settings.ts';
import type { Controls } from '../tasks/controls.ts';
import type { FileControls } from '../tasks/file-controls.ts';
import type { Supervisor } from '../tasks/supervisor.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { BearerTokens } from '../vault/tokens.ts';
import type { Vault } from '../vault/vault.ts';

/** All of the core that the admin API can reach. */
export interface AllParts {
  settings: Settings;
  journal: Journal;
  integrity: Integrity;
  proofs: Proofs;
  archiver: Archiver;
  views: TaskViews;
  live: ReadonlyMap<string, LiveTask>;
  vault: Vault;
  secrets: TaskSecrets;
  policy: Policy;
  people: People;
  callers: Callers;
  dailyLimits: DailyLimits;
  tokens: BearerTokens;
  apps: Apps;
  readers: Readers;
  approvals: Approvals;
  service: BrokerService;
  files: Files;
  supervisor: Supervisor;
  controls: Controls;
  fileControls: FileControls;
  stop(drain: boolean): void;
  warn(message: string): void;
}

/** The parts that one group of routes uses. */
export type Parts<Name extends keyof AllParts> = Pick<AllParts, Name>;
