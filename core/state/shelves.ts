// Which records are kept compressed, and the labels by which they can be counted and listed without unpacking them.
import { Shelf, type ShelfRules } from '../log/shelf.ts';
import type { ApprovalRecord, State, TaskRecord } from './records.ts';
import { SPENDING_RULES, spenderOf } from './spending.ts';

/**
 * A task is labelled with its state, with `live` or `ended`, with `unsuccessful` if it has failed, and with `offered`
 * if it may have changes to keep.
 */
const TASK_RULES: ShelfRules<TaskRecord> = {
  isBusy: ({ live }) => live !== undefined,
  labelsOf({ state, live, hasFailed, hasFolder, launcher }) {
    const counted = hasFailed ? [state, 'unsuccessful'] : [state];
    return [
      ...counted,
      live ? 'live' : 'ended',
      ...(hasFolder && (state === 'done' || state === 'failed') ? ['offered'] : []),
      ...(launcher ? counted.map((label) => launcherLabel(launcher, label)) : []),
    ];
  },
};

/** The label of one launcher's tasks that have this label. */
export const launcherLabel = (launcher: { name: string; uid?: number }, label: string): string =>
  `${label} ${spenderOf(launcher)}`;

const APPROVAL_RULES: ShelfRules<ApprovalRecord> = {
  isBusy: ({ state }) => state === 'pending',
  labelsOf: ({ state }) => [state],
};

type Shelves = Pick<State, 'tasks' | 'approvals' | 'spending'>;
export type SavedShelves = { [Name in keyof Shelves]: ReturnType<Shelves[Name]['save']> };

export const shelves = (saved?: SavedShelves): Shelves => ({
  tasks: new Shelf(TASK_RULES, saved?.tasks),
  approvals: new Shelf(APPROVAL_RULES, saved?.approvals),
  spending: new Shelf(SPENDING_RULES, saved?.spending),
});
