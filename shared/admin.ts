// The admin API's answers, beyond tasks and events.
import type { RefusalCounts, Usage } from './events.ts';

export interface ChainStatus {
  /** `checking`: the boot took part of the log on trust, and the audit has not finished. `unchecked`: it could not. */
  state: 'intact' | 'checking' | 'unchecked' | 'damaged' | 'accepted';
  /** The first damaged line, and what is wrong with it. */
  line?: number;
  message?: string;
}

export interface ReaderStatus {
  name: string;
  lagEvents: number;
  /** Of its latest call, if that threw. */
  error?: string;
}

export interface Health {
  /** False if the log has damage that no admin has accepted. */
  ok: boolean;
  startedAt: string;
  paused: boolean;
  chain: ChainStatus['state'];
}

/** Running totals at one moment. The difference between two gives a rate. */
export interface Sample {
  at: string;
  seq: number;
  logBytes: number;
  refused: number;
}

export interface Status extends Omit<Health, 'chain'> {
  /** The core's clock. */
  now: string;
  pid: number;
  isolated: boolean;
  draining: boolean;
  /** Where the portal is, if TCP is on. */
  url?: string;
  log: { seq: number; hash: string; bytes: number };
  chain: ChainStatus;
  /** Tasks' files may not take the last `reserveBytes`, which are for the log. */
  disk: { freeBytes: number; sizeBytes: number; reserveBytes: number };
  tasks: Record<string, number>;
  /** How many tasks have failed, with those that were undone afterwards. */
  unsuccessful: number;
  /** Since the core started. */
  refused: RefusalCounts;
  secretsScrubbed: number;
  readers: ReaderStatus[];
  /** Why the latest write to the log was refused, until one succeeds. */
  logProblem?: string;
  vaultProblem?: string;
  policyProblem?: string;
}

export interface AppInfo {
  name: string;
  builtIn: boolean;
  enabled: boolean;
  tools: string[];
  readers: string[];
  upstreams: string[];
}

export interface Share {
  name: string;
  events: number;
  /** For a tool. A call and its result are two events. */
  calls?: number;
  bytes: number;
}

/** Where one task's bytes went, over its whole life. `usage` counts only since the core started. */
export interface UsageReport {
  usage?: Usage;
  byType: Share[];
  byTool: Share[];
  largest: { seq: number; type: string; bytes: number }[];
  refused: RefusalCounts;
}
