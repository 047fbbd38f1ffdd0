// Each file of commands becomes one CommonJS bundle, so that a command loads only its own code, from one file.
// Node's loader of ES modules alone would take a third as long as Node's whole start.
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { parse, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { type BuildOptions, build, type Metafile, type Plugin } from 'esbuild';
import { SETTINGS } from '../core/system/settings.ts';

const CLI = resolve('core/clients/cli');
const OUT = 'dist/commands';
/** `run` always needs these, and finding and compiling them would take a third as long as Node's whole start. */
const BUNDLED = ['commander', 'eventsource-parser'];

const files = readdirSync(`${CLI}/commands`).map((file) => parse(file).name);
/** These have no bundle of their own. They, the help, and a word that is no command get the bundle `all`. */
const NEED_ALL = ['completion'];
const bundles = files.filter((name) => !NEED_ALL.includes(name));

/** Makes an entry point of `commands:FILE`, which has what core/clients/bin.ts needs to run that file's commands. */
const entries: Plugin = {
  name: 'commands',
  setup(builder) {
    builder.onResolve({ filter: /^commands:/ }, ({ path }) => ({
      path: `./${path.split(':')[1]}.ts`,
      namespace: 'entry',
    }));
    builder.onLoad({ filter: /./, namespace: 'entry' }, ({ path }) => ({
      contents: `export { main } from './main.ts'; export { register } from '${path}';`,
      resolveDir: CLI,
    }));
  },
};

/** These are bundles of their own, so that a command which does not come to need them does not read them. */
const APART = { core: /\/boot\/core\.ts$/, 'project-file': /^\.\/parse-project\.ts$/ };

const apart: Plugin = {
  name: 'apart',
  setup(builder) {
    for (const [path, filter] of Object.entries(APART))
      builder.onResolve({ filter }, () => ({ path, namespace: 'apart' }));
    builder.onResolve({ filter: /./, namespace: 'apart' }, ({ path }) => ({ path, external: true }));
    builder.onLoad({ filter: /./, namespace: 'apart' }, ({ path }) => ({
      contents: `export * from '../lib/${path}.cjs';`,
    }));
  },
};

/** esbuild would copy all of node:fs anew for each file that imports it whole. */
const fsOnce: Plugin = {
  name: 'fs-once',
  setup(builder) {
    builder.onResolve({ filter: /^node:fs$/ }, ({ path, namespace, kind }) =>
      namespace === 'file' && kind === 'import-statement' ? { path, namespace: 'once' } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'once' }, ({ path }) => ({
      contents: `export * from '${path}'; export { default } from '${path}';`,
    }));
  },
};

/** Lets esbuild leave out the import of a library, or of a module of Node's, that a bundle does not use. */
const onlyUsedLibraries: Plugin = {
  name: 'only-used-libraries',
  setup(builder) {
    builder.onResolve({ filter: /^(node:.*|[a-z-]+)$/ }, ({ path }) =>
      BUNDLED.includes(path)
        ? { path: fileURLToPath(import.meta.resolve(path)), sideEffects: false }
        : { path, external: true, sideEffects: false },
    );
  },
};

export async function buildCommands(options: BuildOptions): Promise<{ metafile: Metafile }> {
  return build({
    ...options,
    metafile: true,
    outdir: OUT,
    plugins: [entries, apart, fsOnce, onlyUsedLibraries],
    entryPoints: [
      { in: 'commands:all-commands', out: 'all' },
      ...bundles.map((name) => ({ in: `commands:commands/${name}`, out: name })),
    ],
  });
}

/** The constants of core/clients/bin.ts. Each built bundle is asked for its commands, so no list can go stale. */
export function binConstants(): Record<string, string> {
  const bundleOfCommand = bundles.flatMap((bundle) => {
    const program = new Command();
    createRequire(import.meta.url)(resolve(OUT, `${bundle}.cjs`)).register(program);
    return program.commands.map((command) => [command.name(), bundle]);
  });
  return {
    BUNDLE_OF_COMMAND: JSON.stringify(bundleOfCommand),
    FLAGS_WITH_VALUE: JSON.stringify(Object.values(SETTINGS).map(({ flag }) => flag.split(' ')[0])),
  };
}
