import { type BuildOptions, build, type Metafile, type Plugin } from 'esbuild';

/** Large libraries that few brokers use, by the names of their bundles. Reading them would cost every broker a megabyte. */
const SELDOM_USED = { 'broker-dns': 'dns-packet', 'broker-protobuf': 'protobufjs/light.js' };

/** A broker may be unable to open the package's files once it has given up root, so it opens these as it starts. */
const OPEN_LIBRARIES = `const openedLibraries = new Map(${JSON.stringify(Object.entries(SELDOM_USED))}.map(
  ([bundle, library]) => [library, require('node:fs').openSync(__dirname + '/' + bundle + '.cjs', 'r')]));`;

/** Makes the first import of such a library read and run its open bundle. */
const readWhenImported: Plugin = {
  name: 'read-when-imported',
  setup(builder) {
    builder.onResolve({ filter: /^[a-z]/ }, ({ path }) =>
      Object.values(SELDOM_USED).includes(path) ? { path, namespace: 'opened' } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'opened' }, ({ path }) => ({
      contents: `const source = require('node:fs').readFileSync(openedLibraries.get('${path}'), 'utf8');
        Function('module', 'exports', 'require', source)(module, exports, require);`,
    }));
  },
};

export function buildBroker(options: BuildOptions): Promise<{ metafile: Metafile }>[] {
  return [
    build({ ...options, metafile: true, entryPoints: SELDOM_USED }),
    build({
      ...options,
      metafile: true,
      entryPoints: { broker: 'broker/main.ts' },
      banner: { js: `'use strict';${OPEN_LIBRARIES}` },
      plugins: [readWhenImported],
    }),
  ];
}
