// Compiling a bundle is much of a short command's time, so the build leaves V8's bytecode beside it.
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Script } from 'node:vm';

/** It holds the source and then its bytecode. V8 checks less than this name before it trusts that. */
export const bytecodeOf = (bundle: string): string => `${bundle}.${process.version}-${process.arch}`;

/** Running it gives a function that takes what a CommonJS module is given. */
export function scriptOf(bundle: string, source: Buffer, cachedData?: Buffer): Script {
  const code = `(function (require, module, exports, __filename) {${source}\n})`;
  // The bytecode holds this name, and may be shipped.
  return new Script(code, { filename: basename(bundle), cachedData });
}

/** As `require`, which is given for the bundle's own use. */
export function loadBundle(bundle: string, require: NodeJS.Require): ReturnType<NodeJS.Require> {
  if (!existsSync(bytecodeOf(bundle))) return require(bundle);
  const [source, saved] = [readFileSync(bundle), readFileSync(bytecodeOf(bundle))];
  // Of the source, V8 compares only the length.
  if (!source.equals(saved.subarray(0, source.length))) return require(bundle);
  const module = { exports: {} };
  scriptOf(bundle, source, saved.subarray(source.length)).runInThisContext()(require, module, module.exports, bundle);
  return module.exports;
}
