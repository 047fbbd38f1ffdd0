import { writeFileSync } from 'node:fs';
import { messageOf, Refusal } from '../../shared/errors.ts';
import type { EventFields } from '../../shared/events.ts';
import { ERROR_CHARS } from '../../shared/limits.ts';
import type { Launcher, Who } from '../../shared/people.ts';
import type { KeyedLock } from '../../shared/semaphore.ts';
import { removeSocket } from '../../shared/socket-file.ts';
import type { Apps } from '../apps/apps.ts';
import { BrokerKeeper } from '../brokers/keeper.ts';
import { envWithOtel } from '../brokers/otel.ts';
import type { BrokerPool } from '../brokers/pool.ts';
import type { Servers } from '../brokers/requests.ts';
import { upstreamVariables } from '../brokers/upstreams.ts';
import type { Approvals } from '../calls/approvals.ts';
import type { Files } from '../files/types.ts';
import type { LastingHome } from '../homes/load.ts';
import type { Metering } from '../metering/metering.ts';
import type { TaskObserver } from '../observed/index.ts';
import type { Decoys } from '../policy/decoys.ts';
import type { Policy } from '../policy/policy.ts';
import type { Exit, Sandbox } from '../sandbox/types.ts';
import { NO_UID } from '../sandbox/types.ts';
import { inForceButUnlogged, isDiskTrouble } from '../state/disk-trouble.ts';
import { uidsOf } from '../state/identity.ts';
import type { Journal, NewEvent } from '../state/journal.ts';
import type { LiveTask } from '../state/live-task.ts';
import { hasEnded } from '../state/live-task.ts';
import type { State } from '../state/records.ts';
import type { TaskViews } from '../state/views.ts';
import type { Settings } from '../system/settings.ts';
import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Vault } from '../vault/vault.ts';
import { type Attachment, Attachments } from './attachments.ts';
import { readNewLayers } from './env-values.ts';
import { openFiles } from './file-controls.ts';
import { dropHome, lastingHomeOf, shareSignIns, storeEarlierHomes, storeHome } from './lasting-home.ts';
import { Run } from './run.ts';

export interface TaskParts extends Servers {
  settings: Settings;
  journal: Journal;
  vault: Vault;
  secrets: TaskSecrets;
  policy: Policy;
  decoys: Decoys;
  apps: Apps;
  approvals: Approvals;
  views: TaskViews;
  metering: Metering;
  sandbox: Sandbox;
  files: Files;
  pool: BrokerPool;
  /** By task id. Whatever reads a task's state and then writes an event on the strength of it holds its lock. */
  taskLocks: KeyedLock;
}

export interface Outcome {
  state: 'done' | 'failed' | 'undone';
  summary?: string;
  error?: string;
  /** It broke a limit that protects the box: this is the `data` of a `security` note, and its changes are undone. */
  breach?: object;
  /** The person who ended it, if one did. */
  who?: Who;
}

const DISK_BREACH = { stopped: 'disk' };

/** The longest delay that a timer takes. */
const TIMER_MS = 2 ** 31 - 1;

export const launcherUidOf = (launcher: Launcher | undefined): number | undefined =>
  launcher && (launcher.uid ?? NO_UID);

export function runningEvent(state: State, workspace: string | undefined): NewEvent {
  const layers = workspace === undefined ? undefined : state.layers.get(workspace);
  return ['task.state', { state: 'running', layers: layers?.toReversed() ?? [] }];
}

/** One task's processes, from its first broker to the event that ends it. */
export class Lifecycle {
  readonly task: LiveTask;
  readonly attachments: Attachments;
  readonly home: LastingHome | undefined;
  broker: BrokerKeeper | undefined;
  run: Run | undefined;
  private readonly parts: TaskParts;
  private readonly observer: TaskObserver;
  private outputSaved: Promise<void> | undefined;
  private signInsShared: Promise<void> | undefined;
  private waitTold: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(task: LiveTask, parts: TaskParts, attachment?: Attachment) {
    this.task = task;
    this.parts = parts;
    this.attachments = new Attachments(task.spec.terminal, attachment);
    this.home = lastingHomeOf(task, parts, attachment?.seed);
    this.observer = parts.observers.of(task);
    void this.observer.mustStop.then((error) => this.endWhenDiskAllows({ state: 'failed', error }));
    parts.decoys.onTrip(task, (trip) => void this.endWhenDiskAllows({ state: 'failed', ...trip }));
  }

  /** Resolves once the broker answers; the worker starts after that. If no broker can start, fails the task and rejects. */
  async open(how: 'new' | 'resumed'): Promise<void> {
    if (!this.task.isOpen) return;
    this.parts.metering.prepare(this.task);
    this.broker = new BrokerKeeper(this.task, this.parts.pool, this.parts);
    // A new worker's files and namespaces are made meanwhile. That holds the task's lock, which a resumed task must leave
    // free, since someone may be waiting to end it.
    if (how === 'new') void this.obeyKillSwitch();
    try {
      await this.broker.ready;
    } catch (cause) {
      const error = messageOf(cause);
      await this.endWhenDiskAllows({ state: 'failed', error });
      throw new Refusal('unavailable', error);
    }
    if (how === 'resumed') void this.obeyKillSwitch();
  }

  /** Brings the worker in line with the kill switch: started or thawed, or else frozen. */
  obeyKillSwitch(): Promise<void> {
    const { journal, taskLocks } = this.parts;
    return journal.retryUntilWritten(() => taskLocks.run(this.task.id, () => this.startFreezeOrThaw()));
  }

  /** For a pause, which must not wait for the task's lock: whoever holds that may be waiting for the disk. */
  async freeze(): Promise<void> {
    this.broker?.sendConditions();
    if (this.task.phase === 'working') await this.run?.worker.freeze();
  }

  /**
   * Stops the worker and logs the end. Rejects with a Refusal if the task has ended, or if the disk is full. Then the
   * end stands all the same, and is logged later, unless it is `done` for a task with no worker of the core's.
   */
  endOnRequest(outcome: Outcome): Promise<void> {
    const { task } = this;
    return this.parts.taskLocks.run(task.id, async () => {
      if (task.phase === 'ended') throw hasEnded(task.id);
      try {
        await this.stopAndLogEnd(outcome);
      } catch (error) {
        if (task.phase !== 'stopping' || !isDiskTrouble(error)) throw error;
        void this.endWhenDiskAllows(outcome);
        throw inForceButUnlogged(`The end of task ${task.id}`, error);
      }
    });
  }

  /** For an end that the core decided on: it waits for room on the disk, and yields to an earlier end. */
  endWhenDiskAllows(outcome: Outcome): Promise<void> {
    const { task, parts } = this;
    return parts.journal.retryUntilWritten(() =>
      parts.taskLocks.run(task.id, async () => {
        if (task.phase !== 'ended' && task.phase !== 'suspended') await this.stopAndLogEnd(outcome);
      }),
    );
  }

  /** Puts on record that someone joins the task. Rejects with a Refusal if it has ended, or if the disk is full. */
  noteJoining(who: Who): Promise<void> {
    const { task, parts } = this;
    return parts.taskLocks.run(task.id, async () => {
      if (task.phase === 'ended') throw hasEnded(task.id);
      const text = task.spec.terminal ? "Someone joined the task's terminal." : "Someone joined the task's output.";
      await parts.journal.write(task.id, ['note', { track: 'terminal', data: { joined: true }, text, who }]);
    });
  }

  /** Stops the task's processes and logs nothing, so that the next core resumes it. */
  async suspend(): Promise<void> {
    this.task.advance('coreStopping');
    clearTimeout(this.timer);
    await this.parts.taskLocks.run(this.task.id, () => this.killWorker());
    await this.finishRecord().catch((error) => {
      this.parts.warn(`The last programs and traffic of task ${this.task.id} could not be logged: ${messageOf(error)}`);
    });
    await this.parts.sandbox.release(this.task.id);
  }

  private async startFreezeOrThaw(): Promise<void> {
    const { task, broker } = this;
    const { journal } = this.parts;
    if (!task.isOpen || !broker) return;
    broker.sendConditions();
    if (task.record.state === 'queued' && !journal.isPaused) {
      await journal.write(task.id, runningEvent(journal.state, task.spec.workspace));
    }
    if (this.watchClock()) return;
    if (task.phase === 'ready' && task.spec.worker !== 'external' && !journal.isPaused) await this.startWorker(broker);
    await (journal.isPaused ? this.run?.worker.freeze() : this.run?.worker.thaw());
  }

  /** Returns whether time is up, in which case the task is on its way to failing. */
  private watchClock(): boolean {
    const { spec, live } = this.task;
    if (spec.timeoutSeconds === undefined || live.startedAt === undefined) return false;
    clearTimeout(this.timer);
    const leftMs = Date.parse(live.startedAt) + spec.timeoutSeconds * 1000 - Date.now();
    if (leftMs > 0) this.timer = setTimeout(() => this.watchClock(), Math.min(leftMs, TIMER_MS));
    else
      void this.endWhenDiskAllows({
        state: 'failed',
        error: this.withModelTrouble(`The task timed out: its timeout is ${spec.timeoutSeconds} seconds.`),
      });
    return leftMs <= 0;
  }

  private async startWorker(broker: BrokerKeeper): Promise<void> {
    const { task } = this;
    const { settings, sandbox, views, apps } = this.parts;
    try {
      const launcherUid = launcherUidOf(task.record.launcher);
      await openFiles(this.parts, task.id, task.spec, launcherUid);
      await readNewLayers(this.parts, task);
      if (this.home) await storeEarlierHomes(task.spec.continues, this.home, this.parts);
      const worker = await sandbox.start({
        launcherUid,
        brokerReady: broker.ready,
        homeFiles: this.parts.decoys.homeFiles(task),
        id: task.id,
        spec: task.spec,
        home: this.home,
        terminal: task.spec.terminal ? this.attachments.size : undefined,
        layers: views.layers(task.record),
        uid: settings.isolated ? uidsOf(task.id).task : undefined,
        observer: this.observer,
        command: task.spec.command ?? ['boxlog', 'fake'],
        env: (proxyUrl) => ({ ...envWithOtel(task, proxyUrl), ...upstreamVariables(task, apps, proxyUrl) }),
      });
      const run = new Run(worker, this.attachments);
      this.run = run;
      if (this.home) this.signInsShared = shareSignIns(task.id, this.home, this.parts, worker.exited);
      task.advance('workerStarted');
      broker.serveProxy(worker.proxy);
      void run.finished.then(async (exit) => {
        broker.serveProxy(undefined);
        worker.proxy.close();
        this.outputSaved = Promise.resolve(this.outputSaved).then(() => this.saveOutput(run));
        const outcome = await this.outcomeOf(exit, run);
        // In any other phase the core stopped the worker, and knows better than its exit how the task ends.
        if (task.phase === 'working') return this.endWhenDiskAllows(outcome);
      });
    } catch (error) {
      void this.endWhenDiskAllows({ state: 'failed', error: messageOf(error) });
    }
  }

  private async outcomeOf({ code, cause, overDisk }: Exit, run: Run): Promise<Outcome> {
    if (code === 0 && !overDisk) return { state: 'done' };
    const error = cause ?? this.withModelTrouble(await run.causeOfFailure(code, this.task.scrubber));
    return { state: 'failed', error, breach: overDisk ? DISK_BREACH : undefined };
  }

  private async saveOutput(run: Run): Promise<void> {
    const { settings } = this.parts;
    try {
      writeFileSync(settings.home.output(this.task.id), await run.output.text(this.task.scrubber), { mode: 0o600 });
    } catch {
      // The tail is a convenience, and a full disk must not keep the task from ending.
    }
  }

  private async killWorker(): Promise<void> {
    if (this.run) {
      this.run.worker.kill();
      await this.run.worker.exited;
      await this.signInsShared;
    } else if (this.task.spec.worker !== 'external') {
      await this.parts.sandbox.sweep(this.task.id);
    }
  }

  /** Once the worker is gone: logs the rest of what the box saw of it, so that this stands before its last state. */
  private async finishRecord(): Promise<void> {
    await this.parts.metering.finish(this.task);
    await this.observer.finish(() => this.broker?.hangUp());
    // Someone who is attached and slow can hold up the last of the output, so what there is by now is saved first.
    this.outputSaved ??= this.run && this.saveOutput(this.run);
    await this.outputSaved;
  }

  /** Trouble with the model is the likely reason why an agent failed or ran out of time. */
  private withModelTrouble(error: string): string {
    return [this.parts.metering.trouble(this.task), error].filter(Boolean).join(' ');
  }

  /** The disk may have room for all but this task's files, and then nothing else shows why it does not end. */
  private async tellWait(refusal: Refusal): Promise<void> {
    const { id } = this.task;
    this.attachments.tell(`Task ${id} cannot end until there is room. ${refusal.message}`);
    const text = `The end of task ${id} had to wait for room. ${refusal.message}`;
    await this.parts.journal
      .write(id, ['note', { track: 'allowance', data: { waitsForRoom: true }, text }])
      .catch(() => this.parts.warn(text));
  }

  private async stopAndLogEnd(asked: Outcome): Promise<void> {
    const { task } = this;
    const { journal, files, views, settings, sandbox } = this.parts;
    task.advance(asked.state === 'done' ? 'endBegun' : 'cancelBegun');
    let outcome = asked;
    let isFlushed = false;
    try {
      await this.killWorker();
      const exit = await this.run?.worker.exited;
      if (exit?.overDisk && outcome.state === 'done')
        outcome = { state: 'failed', error: exit.cause, breach: DISK_BREACH };
      const isDropped = outcome.breach || outcome.state === 'undone';
      if (this.home) await (isDropped ? dropHome(task.id, settings) : storeHome(task.id, this.home, settings));
      if (outcome.state === 'done') {
        if (task.spec.worker !== 'external') await sandbox.flush(task.id);
        isFlushed = true;
        await files.seal(views.forFiles(task.record));
      } else if (outcome.state === 'failed' && !outcome.breach) {
        // If this fails, diff and keep try again, and say why.
        await files.seal(views.forFiles(task.record)).catch(() => {});
      }
    } catch (error) {
      // Its files are whole and only wait for room, so the end is tried again as a refused write is.
      if (outcome.state === 'done' && !isFlushed && error instanceof Refusal && error.code === 'disk_full') {
        this.waitTold ??= this.tellWait(error);
        task.advance('endRefused');
        throw error;
      }
      outcome = { ...asked, state: 'failed', error: [asked.error, messageOf(error)].filter(Boolean).join(' ') };
    }
    try {
      await this.waitTold;
      await this.finishRecord();
      // A summary step may still be on its way to the disk.
      await journal.append(task.id, []);
      await journal.write(task.id, ...this.endEvents(outcome));
    } catch (error) {
      task.advance('endRefused');
      throw error;
    }
    clearTimeout(this.timer);
    void this.broker?.stop();
    try {
      if (this.broker) removeSocket(settings.home.brokerSocket(task.id));
      await journal.retryUntilWritten(() => files.offer(views.forFiles(task.record)));
    } catch (error) {
      // The end is on disk, and the next boot offers the changes again.
      this.parts.warn(`After task ${task.id} ended, its folder could not be put in order: ${messageOf(error)}`);
    } finally {
      void sandbox.release(task.id);
      task.advance('endLogged');
    }
  }

  private endEvents({ state, summary, error, breach, who }: Outcome): NewEvent[] {
    const { task } = this;
    const { views, approvals } = this.parts;
    const end: EventFields['task.state'] = { state };
    if (state === 'failed') end.error = task.scrubber.scrubAndCut(error || 'No reason was given.', ERROR_CHARS);
    if (state !== 'undone') {
      end.summary = summary ?? views.summary(task.record);
      if (Object.keys(task.refused).length > 0) end.refused = task.refused;
      if (task.droppedSpans > 0) end.droppedSpans = task.droppedSpans;
    }
    end.who = who;
    const events = approvals.closingEvents(task, state === 'undone' ? 'undo' : 'task ended');
    if (!breach) return [...events, ['task.state', end]];
    const note: NewEvent = ['note', { track: 'security', data: breach, text: end.error }];
    return [...events, note, ['task.state', end], ['task.state', { state: 'undone' }]];
  }
}
