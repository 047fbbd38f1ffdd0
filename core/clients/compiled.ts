// Compiling a bundle is much of a short command's time, so the build leaves V8's bytecode beside it.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { Script } from 'node:vm';

/**
 * The file that holds a bundle's source followed by its bytecode. Its name has Node's version and the architecture,
 * because V8's own check of bytecode is looser than that.
 */
export const bytecodeOf = (bundle: string): string => `${bundle}.${process.version}-${process.arch}`;

/** Running it gives a function that takes what a CommonJS module is given. */
export function scriptOf(bundle: string, source: Buffer, cachedData?: Buffer): Script {
  const code = `(function (require, module, exports, __filename, __dirname) {${source}\n})`;
  // The file name ends up in the bytecode, which may be shipped, so it leaves out the folder of the build.
  return new Script(code, { filename: basename(bundle), cachedData });
}

/**
 * Loads a bundle from its bytecode if that is up to date, and otherwise with `require`, which the bundle also gets for
 * its own imports.
 */
export function loadBundle(bundle: string, require: NodeJS.Require): ReturnType<NodeJS.Require> {
  if (!existsSync(bytecodeOf(bundle))) return require(bundle);
  const [source, saved] = [readFileSync(bundle), readFileSync(bytecodeOf(bundle))];
  // V8 would accept the bytecode of any source of the same length, so the saved source is compared here.
  if (!source.equals(saved.subarray(0, source.length))) return require(bundle);
  const module = { exports: {} };
  const load = scriptOf(bundle, source, saved.subarray(source.length)).runInThisContext();
  load(require, module, module.exports, bundle, dirname(bundle));
  return module.exports;
}
