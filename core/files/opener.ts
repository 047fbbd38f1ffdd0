// Gives new tasks their views, and checks what they ask to continue.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { Refusal } from '../../shared/errors.ts';
import { isLive } from '../../shared/events.ts';
import { KeyedLock, Semaphore } from '../../shared/semaphore.ts';
import type { Spec } from '../../shared/spec.ts';
import type { FileParts, Keeper } from './keeper.ts';
import { assertNotDiscarded, assertPresent } from './presence.ts';
import type { FilesRecord, Opened, Place } from './types.ts';
import { hidePatterns } from './view/hidden.ts';
import type { Opening } from './view/open.ts';
import { ViewFlushes } from './view-flushes.ts';

/** More views than this being taken at once wait. */
const OPENING_TASKS = 1000;

export const hasLayer = ({ workspace, folder }: Spec): boolean => workspace !== undefined || folder !== undefined;

const sameSet = (one: string[], other: string[]) =>
  one.every((item) => other.includes(item)) && other.every((item) => one.includes(item));

export class Opener {
  readonly flushes: ViewFlushes;
  private readonly parts: FileParts;
  private readonly keeper: Keeper;
  private readonly confined: boolean;
  private readonly folders = new KeyedLock();
  private readonly opening = new Semaphore(OPENING_TASKS);
  /** The tasks that this core has opened, and that have not yet ended. */
  private readonly opened = new Set<string>();
  /** For each task that has not yet ended, the one that it continues. */
  private readonly continuing = new Map<string, string>();

  constructor(parts: FileParts, keeper: Keeper, confined: boolean) {
    this.flushes = new ViewFlushes(parts.jobs);
    this.parts = parts;
    this.keeper = keeper;
    this.confined = confined;
  }

  isContinued(id: string): boolean {
    return [...this.continuing.values()].includes(id);
  }

  /** Whether an earlier core died before it had logged the task. A folder that the log lacks otherwise may hold work. */
  wasNeverLogged(id: string): boolean {
    return !this.parts.log.task(id) && !this.opened.has(id) && existsSync(this.parts.layout(id).unlogged);
  }

  /** The task has ended, or was never logged. */
  forget(id: string): void {
    this.continuing.delete(id);
    this.opened.delete(id);
  }

  /** Runs `job` while no view is being taken. */
  alone<T>(job: () => Promise<T>): Promise<T> {
    return this.opening.run(job, OPENING_TASKS);
  }

  async open(id: string, spec: Spec, { base, closed, cwd, launcherUid }: Place): Promise<Opened> {
    const layout = this.parts.layout(id);
    if (base === undefined && spec.hide.length > 0)
      throw new Refusal('bad_request', '"hide" needs a "folder" or a "workspace".');
    const isWanted = base !== undefined || spec.continues !== undefined;
    if (!this.opened.has(id) && existsSync(layout.view)) await this.parts.jobs.of(id)('reopenView', layout);
    this.opened.add(id);
    if (this.parts.log.task(id)) rmSync(layout.unlogged, { force: true });
    else if (spec.worker !== 'external') writeFileSync(layout.unlogged, '');
    const isOpen =
      base === undefined
        ? existsSync(layout.root)
        : [layout.view, layout.work, layout.image, layout.discarded].some(existsSync);
    if (!isWanted || isOpen) return { warnings: [] };
    const hide = base === undefined ? [] : hidePatterns(spec.hide, [base, spec.folder ?? base]);
    const realFolder = spec.folder !== undefined;
    const subject =
      base === undefined
        ? undefined
        : {
            base,
            closed,
            hide,
            realFolder,
            mayClimb: cwd === base,
            confined: this.confined,
            isLimited: launcherUid !== undefined,
          };
    const continues = spec.continues === undefined ? undefined : await this.readyEarlier(id, spec.continues, spec);
    const run = () => this.parts.jobs.of(id, spec.folder)('openView', layout, { subject, continues, launcherUid });
    const { isPending, ...facts } = await (base === undefined
      ? run()
      : this.folders.run(base, () => this.opening.run(run)));
    if (isPending) this.flushes.add(layout);
    return facts;
  }

  private async readyEarlier(id: string, earlierId: string, spec: Spec): Promise<Opening['continues']> {
    const earlier = this.parts.log.task(earlierId);
    if (!earlier)
      throw new Refusal('not_found', `There is no task ${earlierId} to continue. List them with: boxlog tasks`);
    check(earlier, spec);
    this.continuing.set(id, earlierId);
    const layout = this.parts.layout(earlierId);
    await this.parts.jobs.idle(earlierId);
    assertPresent(layout);
    assertNotDiscarded(layout);
    if (existsSync(layout.homeless))
      throw new Refusal('conflict', `The home of task ${earlierId} was pruned, so it cannot be continued.`);
    if (hasLayer(spec)) await this.parts.jobs.of(earlierId)('seal', layout);
    if (!this.keeper.isBusy(earlierId)) await this.keeper.catchUp(earlier);
    return { id: earlierId, isLayer: spec.workspace !== undefined && earlier.state === 'done' };
  }
}

function check({ id, state, spec: theirs }: FilesRecord, spec: Spec): void {
  if (isLive(state))
    throw new Refusal('conflict', `Task ${id} is ${state}. Only a task that has ended can be continued.`);
  if (state === 'undone') throw new Refusal('conflict', `Task ${id} was undone, so it has no files to continue with.`);
  if (theirs.worker === 'external' || spec.worker === 'external')
    throw new Refusal(
      'bad_request',
      'The box has no files for an "external" worker, so "continues" cannot be used with one.',
    );
  const differing = [
    theirs.folder !== spec.folder && 'folder',
    theirs.workspace !== spec.workspace && 'workspace',
    !sameSet(theirs.hide, spec.hide) && 'hide',
  ].find(Boolean);
  if (differing)
    throw new Refusal(
      'bad_request',
      `A task that continues ${id} goes on with its files, so it must have the same "${differing}".`,
    );
}
