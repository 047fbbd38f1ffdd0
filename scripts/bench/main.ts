// npm run bench [-- SUITE[:PART,PART]...]

import { cpus, totalmem } from 'node:os';
import { missed } from './measure.ts';
import { withParts } from './parts.ts';

const USUAL = [
  'writes',
  'tasks',
  'commands',
  'fairness',
  'hostile',
  'calls',
  'wide',
  'reading',
  'history',
  'streams',
  'confine',
  'observed',
  'network',
  'terminal',
  'models',
  'scrub',
  'clients',
  'people',
];
/** These need a server, a browser or gigabytes of disk or memory. */
const ON_REQUEST = ['crowd', 'proofs', 'huge', 'folders', 'elastic', 'otlp', 'portal'];

const asked = process.argv.slice(2);
const unknown = asked.find((suite) => ![...USUAL, ...ON_REQUEST].includes(suite.split(':')[0] as string));
if (unknown) {
  console.error(`There is no suite ${unknown}. The usual: ${USUAL.join(', ')}. On request: ${ON_REQUEST.join(', ')}.`);
  process.exit(2);
}

// Every program that a suite starts inherits this environment, so both sides of a ratio get the same. Node's variables
// go because NODE_EXTRA_CA_CERTS alone can triple the time that it takes to start, and ours because they name a real box.
for (const name of Object.keys(process.env)) if (/^(NODE|BOX)_/.test(name)) delete process.env[name];

console.log(
  `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of asked.length > 0 ? asked : USUAL) {
  const [suite, parts] = name.split(':');
  await withParts(parts?.split(','), (await import(`./${suite}.ts`)).run);
}
console.log(
  missed.length === 0 ? '\nEvery target was met.' : `\nMissed:\n${missed.map((label) => `  ${label}`).join('\n')}`,
);
