// The file work that runs on a thread, because it takes as long as a folder or a change is large.
export { report } from './diff/reports.ts';
export { settle } from './keep/apply.ts';
export { keep } from './keep/keep.ts';
export { undo } from './keep/undo.ts';
export { upgrade } from './keep/upgrade.ts';
export { dropDisk, dropWork, earlierOf, holdingOf, pruneViews, removeTask } from './prune.ts';
export { seal } from './seal.ts';
export { offerOf, summarize } from './summary.ts';
export { factsOf, flushView, openView, reopenView } from './view/open.ts';
