// What the box sees of a task for itself.

/** The `host` of the one `net.blocked` event that stands for all of a task's questions to a name server. */
export const DNS_LOOKUPS = 'DNS lookups (port 53)';

/** What passed between a task and one host. */
export interface Traffic {
  host: string;
  connections: number;
  sentBytes: number;
  receivedBytes: number;
}

/** A program that a process of the task started. Process ids are those that the task itself sees. */
export interface Program {
  path: string;
  argv?: string[];
  cwd: string;
  pid: number;
  /** 0 for the worker, whose parent is outside the task. */
  parent: number;
}

export interface ObservedEvents {
  /** Near the end of the allowance, one event with a `count` stands for many. */
  exec: Program | { path: string; count: number };
  'net.allowed': { host: string };
  'net.traffic': Traffic;
  'net.blocked': { host: string; count?: number };
}
