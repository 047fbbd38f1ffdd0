// The parts of saving a view that a second thread can take over.
export { pinFolders } from './pin-folder.ts';
export { writeFiles } from './small-files.ts';
