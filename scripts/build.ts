import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { buildBroker } from './build-broker.ts';
import { buildBytecode } from './build-bytecode.ts';
import { binConstants, buildCommands } from './build-commands.ts';
import { buildPortal } from './build-portal.ts';
import { checkShipped } from './check-shipped.ts';
import { noticesFor } from './notices.ts';

const IN_TASK = 'broker/worker/commands';

const node = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  external: ['koffi'],
  logLevel: 'warning',
  metafile: true,
} satisfies BuildOptions;

/** Single files that need nothing beside them: a broker or a task may be unable to read the package's folder. */
const standalone = {
  ...node,
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  outdir: 'dist',
  minify: true,
} satisfies BuildOptions;

/** Programs that load their libraries from node_modules, so that an update of a library reaches an installed box. */
const installed = {
  ...node,
  packages: 'external',
  // Unbundled, it is 90 modules, and each start of the core and of its threads would load them all.
  alias: { 'zod/mini': './node_modules/zod/mini/index.js' },
  outdir: 'dist/lib',
} satisfies BuildOptions;

/** The same for what must start quickly. One CommonJS file loads much sooner than modules do. */
const quick = {
  ...installed,
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  define: { 'import.meta.url': '__filename', 'import.meta.dirname': '__dirname' },
  // These sources are modules, and so count on strict mode.
  banner: { js: "'use strict';" },
} satisfies BuildOptions;

// Tasks run these files under uids of their own.
process.umask(0o022);
rmSync('dist', { recursive: true, force: true });

const bundles = await Promise.all([
  ...buildBroker(standalone),
  build({
    ...standalone,
    entryPoints: readdirSync(IN_TASK).map((file) => ({ in: join(IN_TASK, file), out: `task/${parse(file).name}` })),
  }),
  buildCommands(quick),
  build({
    ...quick,
    entryPoints: {
      core: 'core/boot/core.ts',
      'project-file': 'core/clients/cli/project/parse-project.ts',
      'task-thread': 'core/boot/thread.ts',
      'view-helper': 'core/files/view/helper-main.ts',
      watcher: 'core/sandbox/watch/watcher.ts',
      starter: 'core/sandbox/watch/starter.ts',
    },
  }),
  build({
    ...installed,
    format: 'esm',
    splitting: true,
    entryPoints: {
      'job-process': 'core/boot/job-process.ts',
      'price-list': 'core/metering/price-list-main.ts',
      audit: 'core/log/audit-main.ts',
      app: 'core/apps/types.ts',
      testing: 'core/clients/testing/index.ts',
    },
  }),
  // The client runs inside a task too.
  build({
    ...node,
    format: 'esm',
    outfile: 'dist/lib/client.js',
    entryPoints: ['broker/worker/client.ts'],
    // undici is CommonJS, and loads Node's own modules with require.
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
  }),
]);
const metafiles = [...bundles, await buildPortal()].map(({ metafile }) => metafile);

checkShipped(metafiles);
const bundled = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
writeFileSync('dist/NOTICES.txt', noticesFor(bundled));
execFileSync('node_modules/.bin/tsc', ['-p', 'tsconfig.types.json'], { stdio: 'inherit' });

buildBytecode('dist/commands');

// Last, because its presence tells scripts/ready.sh that the build is whole.
await build({ ...standalone, define: binConstants(), entryPoints: { boxlog: 'core/clients/bin.ts' } });
chmodSync('dist/boxlog.cjs', 0o755);
