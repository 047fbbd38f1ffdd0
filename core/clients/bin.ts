#!/usr/bin/env node
// Picks the one bundle that a command line needs. See scripts/build-commands.ts.
import { createRequire } from 'node:module';
import { loadBundle } from './compiled.ts';

/** The build fills these in: the bundle that holds each command, and the flags before a command that take a value. */
declare const BUNDLE_OF_COMMAND: [command: string, bundle: string][];
declare const FLAGS_WITH_VALUE: string[];

const IN_TASK = ['step', 'hook', 'mcp', 'fake', 'agent'];

/** The first word after the flags of the box. Any other flag, such as --help, is given in its place. */
function commandIn([word = '', ...rest]: string[]): string {
  if (FLAGS_WITH_VALUE.includes(word)) return commandIn(rest.slice(1));
  return word === '--no-isolation' || FLAGS_WITH_VALUE.includes(word.split('=')[0] as string) ? commandIn(rest) : word;
}

const first = process.argv[2] ?? '';
if (IN_TASK.includes(first) && !(first === 'mcp' && process.argv.includes('--log'))) {
  process.argv.splice(2, 1);
  require(`${__dirname}/task/${first}.cjs`);
} else {
  const command = commandIn(process.argv.slice(2));
  // Tasks' files are flushed on this pool. With Node's four threads, four slow flushes would hold up the log's own.
  if (command === 'serve') process.env.UV_THREADPOOL_SIZE = '64';
  const bundle = `${__dirname}/commands/${new Map(BUNDLE_OF_COMMAND).get(command) ?? 'all'}.cjs`;
  const { main, register } = loadBundle(bundle, createRequire(bundle));
  main(register);
}
