import * as fs from 'node:fs';
import { join } from 'node:path';
import { shellQuoted } from '../../shared/shell.ts';

/** Fills a folder for the task's PATH with `boxlog` and `node`. */
export function writePrograms(bin: string, node: string, dist: string): void {
  fs.mkdirSync(bin, { recursive: true });
  const script = `#!/bin/sh\nexec ${shellQuoted(node)} ${shellQuoted(join(dist, 'boxlog.cjs'))} "$@"\n`;
  fs.writeFileSync(join(bin, 'boxlog'), script, { mode: 0o755 });
  fs.symlinkSync(node, join(bin, 'node'));
}
