// Leaves the bytecode that core/clients/compiled.ts loads.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { bytecodeOf, scriptOf } from '../core/clients/compiled.ts';

export function buildBytecode(folder: string): void {
  for (const bundle of readdirSync(folder).map((name) => resolve(folder, name))) {
    const source = readFileSync(bundle);
    // Code that comes from bytecode cannot import a module.
    if (/\bimport\(/.test(source.toString())) continue;
    // Otherwise V8 leaves each function until its first call. It takes bytecode only under the flags that it was saved with.
    setFlagsFromString('--no-lazy');
    const script = scriptOf(bundle, source);
    setFlagsFromString('--lazy');
    writeFileSync(bytecodeOf(bundle), Buffer.concat([source, script.createCachedData()]));
  }
}
