import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A longer temporary folder would leave no room in a socket's path. */
const LONGEST_TMP_CHARS = 50;

/** Reads process ids until its input closes, gives the last of them 30 seconds to exit, and removes the folder. */
const SWEEP = `
while read -r pid; do core=$pid; done
for _ in $(seq 300); do [ -e "/proc/\${core:-none}/cwd" ] || break; sleep 0.1; done
rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }`;

/** A folder that does not outlast this process, however it ends: a shell that waits on a pipe from it removes it. */
export class TemporaryHome {
  readonly path = mkdtempSync(join(tmpdir().length > LONGEST_TMP_CHARS ? '/tmp' : tmpdir(), 'box-'));
  // Detached, so that Ctrl-C does not reach it.
  private readonly sweeper = spawn('/bin/sh', ['-c', SWEEP, 'sh', this.path], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  private readonly swept = once(this.sweeper, 'exit');

  constructor() {
    this.sweeper.unref();
    (this.sweeper.stdin as Socket).on('error', () => {}).unref();
  }

  /** Names the process that must be gone first, since a stopping core still writes to its home. */
  usedBy(pid: number | undefined): void {
    this.sweeper.stdin.write(`${pid}\n`);
  }

  async remove(): Promise<void> {
    this.sweeper.ref();
    this.sweeper.stdin.end();
    await this.swept;
  }
}
