#!/usr/bin/env node
// Picks the one bundle that a command line needs. See scripts/build-commands.ts.
import { createRequire } from 'node:module';
import { loadBundle } from './compiled.ts';

/** The build fills these in: the bundle that holds each command, and the flags before a command that take a value. */
declare const BUNDLE_OF_COMMAND: [command: string, bundle: string][];
declare const FLAGS_WITH_VALUE: string[];

const IN_TASK = ['step', 'hook', 'mcp', 'fake', 'agent'];

/** The words that follow the flags of the box. The first is the command, or some other flag, such as --help. */
function afterBoxFlags(words: string[]): string[] {
  const [word = '', ...rest] = words;
  if (FLAGS_WITH_VALUE.includes(word)) return afterBoxFlags(rest.slice(1));
  const isBoxFlag = word === '--no-isolation' || FLAGS_WITH_VALUE.includes(word.split('=')[0] as string);
  return isBoxFlag ? afterBoxFlags(rest) : words;
}

const [command = '', ...args] = afterBoxFlags(process.argv.slice(2));
if (IN_TASK.includes(command) && !(command === 'mcp' && args.includes('--log'))) {
  // These talk only to their task's broker, so the flags of the box mean nothing to them.
  process.argv = [...process.argv.slice(0, 2), ...args];
  require(`${__dirname}/task/${command}.cjs`);
} else {
  // Tasks' files are flushed on this pool. With Node's four threads, four slow flushes would hold up the log's own.
  if (command === 'serve') process.env.UV_THREADPOOL_SIZE = '64';
  const bundle = `${__dirname}/commands/${new Map(BUNDLE_OF_COMMAND).get(command) ?? 'all'}.cjs`;
  const { main, register } = loadBundle(bundle, createRequire(bundle));
  main(register);
}
