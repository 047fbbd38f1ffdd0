// The work on homes that runs on a thread by itself. A home is loaded as a part of its task's start.
export { saveHome } from './save.ts';
export { shareSignIns } from './sign-ins.ts';
export { listHomes, removeHome } from './store.ts';
export { forgetHome, unstoredIn } from './unstored.ts';
