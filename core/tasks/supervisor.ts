import { availableParallelism } from 'node:os';
import { messageOf, Refusal } from '../../shared/errors.ts';
import type { Launcher } from '../../shared/people.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { isSpecField, type ParsedSpec, type Spec, specSchema, WORKERS } from '../../shared/spec.ts';
import type { Caller } from '../people/caller.ts';
import { admitLauncher } from '../people/launchers.ts';
import { newTaskId, uidsOf } from '../state/identity.ts';
import type { NewEvent } from '../state/journal.ts';
import { hasEnded, LiveTask } from '../state/live-task.ts';
import type { TaskRecord } from '../state/records.ts';
import { withoutSpecPasswords } from '../vault/spec-passwords.ts';
import { checkNoSecrets, completeSpec, shortTitle } from './admit.ts';
import type { Attachment } from './attachments.ts';
import { type Draft, Drafts, hasSameView, makeTaskFolder } from './drafts.ts';
import { envNotes, envPlaces } from './env-values.ts';
import { Lifecycle, launcherUidOf, runningEvent, type TaskParts } from './lifecycle.ts';

/** Who a new task comes from: a person, or an app. */
export interface Origin {
  caller?: Caller;
  app?: string;
}

interface Created {
  lifecycle: Lifecycle;
  /** About what it sees of its folder. */
  warnings: string[];
}

const TASK_ID = /^t[a-z0-9]{10}$/;

/** All the tasks that have not ended: it creates them, resumes them at boot, and suspends them when the core stops. */
export class Supervisor {
  /** No task is created while this is set. */
  draining = false;
  readonly drafts: Drafts;
  private readonly parts: TaskParts;
  private readonly live: Map<string, LiveTask>;
  private readonly lifecycles = new Map<string, Lifecycle>();
  private readonly uids = new Set<number>();
  /** More brokers starting at once than there are cores would only slow the tasks that are already running. */
  private readonly starting = new Semaphore(availableParallelism() + 1);

  /** `live` is this class's to fill; others only read it. */
  constructor(parts: TaskParts, live: Map<string, LiveTask>) {
    this.parts = parts;
    this.live = live;
    this.drafts = new Drafts(parts);
    for (const { listeners } of [parts.vault, parts.apps]) {
      listeners.add(() => {
        for (const { task, broker } of this.all()) if (task.spec.upstreams.length > 0) broker?.sendConditions();
      });
    }
  }

  all(): Lifecycle[] {
    return [...this.lifecycles.values()];
  }

  /** Resolves once every change that was made so far is in force in every broker. */
  async brokersCaughtUp(): Promise<void> {
    await Promise.all(this.all().map(({ broker }) => broker?.caughtUp()));
  }

  find(id: string): Lifecycle | undefined {
    return this.lifecycles.get(id);
  }

  /** Throws a 404 or, if the task has ended, a 409. */
  get(id: string): Lifecycle {
    const lifecycle = this.parts.views.record(id).live && this.lifecycles.get(id);
    if (!lifecycle) throw hasEnded(id);
    return lifecycle;
  }

  /** Begins the view of a task whose caller is still working out the rest of its spec. `create` may go on with it. */
  async draft(input: ParsedSpec, origin: Origin): Promise<Draft> {
    const { spec, launcher } = await this.check(input, origin);
    this.checkRoomFor(launcher);
    return this.drafts.begin(this.newId(), spec, launcher);
  }

  /** Resolves once the task is on disk and its broker answers. */
  async create(input: ParsedSpec, origin: Origin, attachment?: Attachment, early?: Draft): Promise<Created> {
    const { journal, apps, sandbox, views, secrets } = this.parts;
    const { spec, launcher } = await this.check(input, origin);
    const fitting = early && hasSameView(early.spec, spec) ? early : undefined;
    if (early && !fitting) await this.drafts.drop(early);
    this.checkRoomFor(launcher, fitting);
    const draft = fitting ?? this.drafts.begin(this.newId(), spec, launcher);
    const { id } = draft;
    try {
      if (!journal.isPaused) sandbox.getReady({ id, spec, uid: uidsOf(id).task, launcherUid: launcherUidOf(launcher) });
      const { base, envFolders } = await draft.opened;
      const layers = journal.state.layers.get(spec.workspace ?? '')?.toReversed() ?? [];
      const missed = await secrets.admit(id, spec, { ...envPlaces(this.parts.settings, spec, layers), envFolders });
      // Both may have changed meanwhile, and the task's own credentials are known only now.
      this.checkNotDraining();
      checkNoSecrets(spec, launcher, apps, secrets.scrubber(id));
      const logged = withoutSpecPasswords(spec, secrets.scrubber(id));
      logged.title = shortTitle(logged, secrets.scrubber(id));
      const who = origin.caller?.who('asked') ?? { trigger: spec.source };
      const events: NewEvent[] = [
        ['task.created', { spec: logged, user: `box-${id}`, base, app: origin.app, launcher, who }],
        ...envNotes(missed),
      ];
      if (!journal.isPaused) events.push(runningEvent(journal.state, spec.workspace));
      await journal.write(id, ...events);
    } catch (error) {
      await this.drafts.drop(draft);
      throw error;
    }
    this.drafts.logged(draft);
    const record = views.record(id);
    const lifecycle = this.adopt(record, secrets.realSpec(id, views.spec(record)), attachment);
    await this.starting.run(() => lifecycle.open('new'));
    return { lifecycle, warnings: (await draft.opened).warnings };
  }

  /** Takes charge of each unfinished task. Returns what starts them again, which can wait until the API is up. */
  async recover(): Promise<() => void> {
    const { journal, views, secrets, settings } = this.parts;
    const resumed: Lifecycle[] = [];
    const failing: Promise<void>[] = [];
    for (const record of journal.state.tasks.values('live')) {
      let logged = views.spec(record);
      let lost: string | undefined;
      try {
        logged = secrets.realSpec(record.id, logged);
      } catch (error) {
        lost = messageOf(error);
      }
      const parsed = specSchema.safeParse(Object.fromEntries(Object.entries(logged).filter(isSpecField)));
      const error = obstacle(record, logged, parsed.success, settings.isolated) ?? lost;
      // A task that is about to fail has no worker to find, and may have a spec that nothing else can use.
      const spec = parsed.success ? parsed.data : specSchema.parse({ title: '-' });
      const worker = parsed.success && TASK_ID.test(record.id) ? logged.worker : 'external';
      const lifecycle = this.adopt(record, { ...spec, worker });
      if (error) failing.push(lifecycle.endWhenDiskAllows({ state: 'failed', error }));
      else resumed.push(lifecycle);
    }
    await journal.waitBriefly(Promise.all(failing));
    return () => {
      for (const lifecycle of resumed) void this.starting.run(() => this.resume(lifecycle));
    };
  }

  async suspend(): Promise<void> {
    this.draining = true;
    await Promise.all(this.all().map((lifecycle) => lifecycle.suspend()));
  }

  /** After `suspend`, and after the last answers have been given. */
  async stopBrokers(): Promise<void> {
    await Promise.all(this.all().map(({ broker }) => broker?.stop()));
    await this.parts.pool.close();
  }

  /** Throws a Refusal if this caller cannot have such a task now. */
  private async check(input: ParsedSpec, origin: Origin): Promise<{ spec: Spec; launcher: Launcher | undefined }> {
    const { apps, vault, sandbox } = this.parts;
    const spec = completeSpec(input, apps);
    const launcher = await this.asLauncher(spec, origin);
    if (spec.uid !== undefined && spec.uid !== process.getuid?.() && process.getuid?.() !== 0) {
      throw new Refusal('bad_request', '"uid" names another user, which takes a core that runs as root.');
    }
    if (spec.worker !== 'external') await sandbox.check(spec);
    this.checkNotDraining();
    checkNoSecrets(spec, launcher, apps, vault.scrubber);
    return { spec, launcher };
  }

  private newId(): string {
    return newTaskId((id) => this.parts.journal.state.tasks.has(id) || this.uids.has(uidsOf(id).task));
  }

  /** Holds a launcher's spec to the policy. Undefined for an admin's or an app's. */
  private async asLauncher(spec: Spec, { caller }: Origin): Promise<Launcher | undefined> {
    const { settings, policy } = this.parts;
    if (!caller || caller.has('admin')) return undefined;
    if (!settings.isolated && spec.worker !== 'external') {
      throw new Refusal(
        'forbidden',
        "Without isolation a task runs as the core's own user, so only an admin may start one.",
      );
    }
    return admitLauncher(spec, policy.current.launchers, caller);
  }

  private checkRoomFor(launcher: Launcher | undefined, own?: Draft): void {
    if (!launcher) return;
    const { liveTasks } = this.parts.policy.current.launchers;
    const launchers = [
      ...this.drafts.all().map((draft) => (draft === own ? undefined : draft.launcher)),
      ...[...this.live.values()].map(({ record }) => record.live && record.launcher),
    ];
    if (launchers.filter((other) => other?.name === launcher.name).length < liveTasks) return;
    throw new Refusal(
      'forbidden',
      `A launcher may have ${liveTasks} live tasks ("launchers.liveTasks" in policy.json). End one first.`,
    );
  }

  private checkNotDraining(): void {
    if (this.draining) throw new Refusal('unavailable', 'The core is stopping and takes no new task.');
  }

  private async resume(lifecycle: Lifecycle): Promise<void> {
    const { secrets, journal } = this.parts;
    try {
      const { id, spec } = lifecycle.task;
      makeTaskFolder(this.parts.settings.home, id);
      const missed = await secrets.readMore(id, envPlaces(this.parts.settings, spec, []));
      if (missed) await journal.retryUntilWritten(() => journal.write(id, ...envNotes(missed)));
      await lifecycle.open('resumed');
    } catch (error) {
      void lifecycle.endWhenDiskAllows({ state: 'failed', error: messageOf(error) });
    }
  }

  private adopt(record: TaskRecord, spec: Spec, attachment?: Attachment): Lifecycle {
    const task = new LiveTask(record, spec, this.parts.journal);
    const lifecycle = new Lifecycle(task, this.parts, attachment);
    const uid = uidsOf(task.id).task;
    this.live.set(task.id, task);
    this.lifecycles.set(task.id, lifecycle);
    this.uids.add(uid);
    task.ended.addEventListener('abort', () => {
      this.live.delete(task.id);
      this.lifecycles.delete(task.id);
      this.uids.delete(uid);
    });
    return lifecycle;
  }
}

/** Why an unfinished task cannot be resumed, if it cannot. */
function obstacle(
  { id, live, launcher }: TaskRecord,
  spec: Spec,
  isReadable: boolean,
  isolated: boolean,
): string | undefined {
  if (live?.damagedLine !== undefined) {
    return `The log was damaged at line ${live.damagedLine}, so the task's record cannot be trusted.`;
  }
  if (!WORKERS.includes(spec.worker)) {
    return `This box does not know the worker ${JSON.stringify(spec.worker)}, so it cannot resume the task.`;
  }
  if (!isReadable || !TASK_ID.test(id)) return 'This box cannot resume the task, whose id or spec it cannot read.';
  if (launcher && !isolated && spec.worker !== 'external') {
    return "The core now runs without isolation, so a launcher's task would run as the core's own user.";
  }
  if (spec.resume || !live?.startedAt) return undefined;
  return 'The task was interrupted when the core stopped, and its resume is off.';
}
