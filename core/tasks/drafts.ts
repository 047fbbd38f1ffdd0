// A draft is a new task that is not in the log yet. It has an id, a folder in the home, and a view that is being taken.
import { chmodSync, mkdirSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../shared/errors.ts';
import type { Launcher } from '../../shared/people.ts';
import type { Spec } from '../../shared/spec.ts';
import type { Opened } from '../files/types.ts';
import { isOutOfRoom } from '../system/disk.ts';
import type { Home } from '../system/paths.ts';
import { openFiles } from './file-controls.ts';
import type { TaskParts } from './lifecycle.ts';

export interface Draft {
  id: string;
  spec: Spec;
  launcher: Launcher | undefined;
  opened: Promise<Opened>;
}

/** All that a view depends on, apart from the caller. */
const viewed = ({ folder, hide, continues }: Spec) => ({ folder, hide, continues });

export const hasSameView = (one: Spec, other: Spec): boolean => isDeepStrictEqual(viewed(one), viewed(other));

export function makeTaskFolder(home: Home, id: string): void {
  try {
    mkdirSync(home.task(id), { recursive: true });
    chmodSync(home.task(id), 0o711);
  } catch (error) {
    if (!isOutOfRoom(error)) throw error;
    throw new Refusal('disk_full', "The disk is full, so the task's folder could not be made.");
  }
}

export class Drafts {
  private readonly parts: TaskParts;
  private readonly begun = new Set<Draft>();

  constructor(parts: TaskParts) {
    this.parts = parts;
  }

  all(): Draft[] {
    return [...this.begun];
  }

  /** `logged` or `drop` must follow. */
  begin(id: string, spec: Spec, launcher: Launcher | undefined): Draft {
    makeTaskFolder(this.parts.settings.home, id);
    const draft = { id, spec, launcher, opened: openFiles(this.parts, id, spec, launcher?.uid) };
    // Whoever goes on with the draft meets the error.
    draft.opened.catch(() => {});
    this.begun.add(draft);
    return draft;
  }

  logged(draft: Draft): void {
    this.begun.delete(draft);
  }

  /** Does nothing to one that has been logged or dropped. */
  async drop(draft: Draft): Promise<void> {
    await draft.opened.catch(() => {});
    if (!this.begun.delete(draft)) return;
    await this.parts.sandbox.release(draft.id);
    await this.parts.files.abandon(draft.id);
  }
}
