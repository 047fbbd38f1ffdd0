// Compiling a bundle is much of a short command's time, so the build leaves V8's bytecode beside it.
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Script } from 'node:vm';

/** V8 checks less than this before it trusts the bytecode. */
export const bytecodeOf = (bundle: string): string => `${bundle}.${process.version}-${process.arch}`;

/** Running it gives a function that takes what a CommonJS module is given. */
export function scriptOf(bundle: string, cachedData?: Buffer): Script {
  const source = `(function (require, module, exports, __filename) {${readFileSync(bundle, 'utf8')}\n})`;
  // The bytecode holds this name, and may be shipped.
  return new Script(source, { filename: basename(bundle), cachedData });
}

/** As `require`, which is given for the bundle's own use. */
export function loadBundle(bundle: string, require: NodeJS.Require): ReturnType<NodeJS.Require> {
  if (!existsSync(bytecodeOf(bundle))) return require(bundle);
  const module = { exports: {} };
  scriptOf(bundle, readFileSync(bytecodeOf(bundle))).runInThisContext()(require, module, module.exports, bundle);
  return module.exports;
}
