// The sandbox's work that runs on a thread, because it blocks or enters a task's namespaces.
export * from '../homes/jobs.ts';
export { countFiles, discard } from './disk/use.ts';
export { prepareConfined, prepareOpen } from './prepare.ts';
