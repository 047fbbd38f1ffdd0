#!/usr/bin/env node
// Commands that run inside a task are bundles of their own, so that they start without loading the core.
const IN_TASK = ['step', 'hook', 'mcp', 'fake', 'agent'];

const command = process.argv[2] ?? '';
if (IN_TASK.includes(command) && !(command === 'mcp' && process.argv.includes('--log'))) {
  process.argv.splice(2, 1);
  require(`${__dirname}/task/${command}.cjs`);
} else {
  // Tasks' files are flushed on this pool. With Node's four threads, four slow flushes would hold up the log's own.
  if (process.argv.includes('serve')) process.env.UV_THREADPOOL_SIZE = '64';
  import(`${__dirname}/lib/cli.js`);
}
