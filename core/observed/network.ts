import { Refusal } from '../../shared/errors.ts';
import { DNS_LOOKUPS, type Traffic } from '../../shared/events/observed.ts';
import { KIB } from '../../shared/limits.ts';
import { REPORT_HOSTS, type TrafficReport } from '../../shared/link/net.ts';
import type { LiveTask } from '../state/live-task.ts';
import type { Recorder } from './recorder.ts';

/** A host gets at most one `net.blocked` event, and one `net.traffic` event, in this time. */
const REPEAT_MS = 5000;
/** The time between a host's `net.traffic` events near the end of the allowance, which thus lasts a long task. */
const SLOW_REPEAT_MS = 60_000;
/** How long a task's end waits for its broker's last report. */
const LAST_REPORT_MS = 1000;
/** A host with its port has 259 at most. A refused model request adds its path and the reason. */
const HOST_CHARS = KIB;
const COUNTS = ['connections', 'sentBytes', 'receivedBytes'] as const;

function checkHost(host: unknown): void {
  if (typeof host === 'string' && host.length <= HOST_CHARS) return;
  throw new Refusal('bad_request', `A host is text of at most ${HOST_CHARS} characters.`);
}

const isCount = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;

/** The record of one task's network: the hosts that it reached, what it sent them, and where it was refused. */
export class NetworkRecord {
  /** The write of each host's `net.allowed`. The allowance bounds how many there are. */
  private readonly allowedHosts = new Map<string, Promise<unknown>>();
  /** Until when each blocked host is not logged again, soonest first. */
  private readonly quietUntil = new Map<string, number>();
  private readonly unlogged = new Map<string, { traffic: Traffic; timer: NodeJS.Timeout }>();
  private askedResolver: boolean;
  private hungUp: Promise<void> | undefined;
  private onLastReport: (() => void) | undefined;
  private readonly task: LiveTask;
  private readonly recorder: Recorder;

  constructor(task: LiveTask, recorder: Recorder) {
    this.task = task;
    this.recorder = recorder;
    this.askedResolver = task.live.askedResolver === true;
  }

  /** Resolves once the host's `net.allowed` is on disk. If it rejects, nothing may be sent there. */
  async allowed(host: string): Promise<void> {
    checkHost(host);
    this.task.checkOpen();
    this.recorder.checkRoom('rest');
    let written = this.allowedHosts.get(host);
    if (!written) {
      written = this.recorder.write(['net.allowed', { host }]).then(() => {});
      this.allowedHosts.set(host, written);
      written.catch(() => this.allowedHosts.delete(host));
    }
    await written;
  }

  /**
   * The proxy refused `host`: a `name:port`, or for a model request `name/path [what]`. Resolves once that is on disk,
   * unless it was folded or has just been logged. If the disk is full it rejects, and the event waits for room.
   */
  async blocked(host: string): Promise<void> {
    checkHost(host);
    this.task.checkOpen();
    this.recorder.checkRoom('rest');
    this.noteBlocked(host);
    if (!this.recorder.isShort('rest')) await this.recorder.flush();
  }

  /** A process of the task tried an address by itself, and got nowhere. */
  skippedProxy(host: string): void {
    this.noteBlocked(host);
  }

  /** Takes a broker's report. What no honest broker would send is left out. */
  traffic({ hosts, last }: TrafficReport): void {
    for (const counts of Array.isArray(hosts) && !this.task.ended.aborted ? hosts.slice(0, REPORT_HOSTS) : []) {
      if (!this.allowedHosts.has(counts?.host) || !COUNTS.every((name) => isCount(counts[name]))) continue;
      const traffic = this.unloggedTraffic(counts.host);
      for (const name of COUNTS) traffic[name] += counts[name];
    }
    if (last) this.onLastReport?.();
  }

  /** Once the worker is gone: has the broker report for the last time, by `hangUp`, and adds all that is not logged. */
  async finish(hangUp: () => void): Promise<void> {
    if (this.allowedHosts.size === 0) return;
    this.hungUp ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, LAST_REPORT_MS);
      this.onLastReport = () => {
        clearTimeout(timer);
        resolve();
      };
      hangUp();
    });
    await this.hungUp;
    for (const host of this.unlogged.keys()) this.logTraffic(host);
    // A report that comes later still would stand after the task's end.
    this.allowedHosts.clear();
  }

  private noteBlocked(host: string): void {
    if (host === DNS_LOOKUPS && this.askedResolver) return;
    this.askedResolver ||= host === DNS_LOOKUPS;
    const now = performance.now();
    for (const [quiet, until] of this.quietUntil) {
      if (until > now) break;
      this.quietUntil.delete(quiet);
    }
    if (!this.recorder.isShort('rest')) {
      if (this.quietUntil.has(host)) return;
      this.quietUntil.set(host, now + REPEAT_MS);
    }
    this.recorder.add(['net.blocked', { host }]);
  }

  private unloggedTraffic(host: string): Traffic {
    const entry = this.unlogged.get(host) ?? {
      traffic: { host, connections: 0, sentBytes: 0, receivedBytes: 0 },
      timer: setTimeout(() => this.logTraffic(host), this.recorder.isShort('rest') ? SLOW_REPEAT_MS : REPEAT_MS),
    };
    this.unlogged.set(host, entry);
    return entry.traffic;
  }

  private logTraffic(host: string): void {
    const entry = this.unlogged.get(host);
    if (!entry) return;
    clearTimeout(entry.timer);
    this.unlogged.delete(host);
    this.recorder.add(['net.traffic', entry.traffic]);
  }
}
