import { isBuiltin } from 'node:module';
import type { Metafile } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

const PACKAGE_NAME = /^(@[^/]+\/)?[^./<][^/]*/;

/** Throws unless every package that the shipped source imports, bundled or not, is among the `dependencies`. */
export function checkShipped(metafiles: Metafile[]): void {
  const own = metafiles
    .flatMap(({ inputs }) => Object.entries(inputs))
    .filter(([file]) => !file.includes('node_modules/'));
  for (const [file, { imports }] of own) {
    for (const { path, original = path, external } of imports) {
      const name = external || path.includes('node_modules/') ? PACKAGE_NAME.exec(original)?.[0] : undefined;
      if (name && !isBuiltin(original) && !Object.hasOwn(manifest.dependencies, name)) {
        throw new Error(`${file} ships and imports ${name}, which is not among the dependencies in package.json.`);
      }
    }
  }
}
