// Leaves the bytecode that core/clients/compiled.ts loads.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { bytecodeOf, scriptOf } from '../core/clients/compiled.ts';

export function buildBytecode(folder: string): void {
  for (const bundle of readdirSync(folder).map((name) => resolve(folder, name))) {
    // Code that comes from bytecode cannot import a module.
    if (/\bimport\(/.test(readFileSync(bundle, 'utf8'))) continue;
    // Otherwise V8 leaves each function until its first call. It takes bytecode only under the flags that it was saved with.
    setFlagsFromString('--no-lazy');
    const script = scriptOf(bundle);
    setFlagsFromString('--lazy');
    writeFileSync(bytecodeOf(bundle), script.createCachedData());
  }
}
