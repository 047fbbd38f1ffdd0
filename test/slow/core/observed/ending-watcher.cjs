// Loaded into a core: SIGUSR2 ends its watcher thread, as soon as that thread next wakes.
const threads = require('node:worker_threads');

threads.Worker = class extends threads.Worker {
  constructor(file, options) {
    super(file, options);
    if (!String(file).endsWith('watcher.cjs')) return;
    process.once('SIGUSR2', () => {
      void this.terminate();
      console.error('the watcher is ending');
    });
  }
};
require('node:module').syncBuiltinESMExports();
