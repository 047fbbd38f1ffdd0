import { type ChildProcess, fork, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type BoxOptions, type SpecInput, startBox, type TestBox, until } from '../../core/clients/testing/index.ts';
import { vaultOf } from './text.ts';

/** /tmp is often in memory, where an fsync costs nothing. */
const DISK = process.env.BENCH_DIR ?? '/var/tmp';
export const NO_QUOTA = { totalBytes: 2 ** 50 };

/** What one suite has started and made, all of which `close` takes away. */
export class Stage {
  readonly root = mkdtempSync(join(DISK, 'bench-'));
  private readonly stops: (() => Promise<unknown>)[] = [];

  folder(): string {
    return mkdtempSync(join(this.root, 'x'));
  }

  /** With 20 secrets, and confined if this process is root. `start` may be that of another build. */
  async box(options: BoxOptions = {}, start = startBox): Promise<TestBox> {
    const box = await start({
      home: this.folder(),
      vault: vaultOf(20),
      isolated: process.getuid?.() === 0,
      ...options,
    });
    this.stops.push(() => box.close());
    return box;
  }

  /** Resolves to its socket. */
  baseline(): Promise<string> {
    const folder = this.folder();
    const socket = join(folder, 'socket');
    return this.serve(fork(join(import.meta.dirname, 'baseline.ts'), [socket, join(folder, 'log')]), socket);
  }

  /** Redis with an fsync before every answer. Resolves to its socket, or to undefined if it is not installed. */
  async redis(): Promise<string | undefined> {
    if (spawnSync('redis-server', ['--version']).error) {
      console.log('  redis-server is not installed, so Redis is left out.');
      return undefined;
    }
    const dir = this.folder();
    const unixsocket = join(dir, 'socket');
    // No rewriting or snapshots in the background, which would slow Redis and whoever's turn came next.
    const settings = {
      port: '0',
      unixsocket,
      dir,
      appendonly: 'yes',
      appendfsync: 'always',
      save: '',
      'auto-aof-rewrite-percentage': '0',
    };
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
    return this.serve(spawn('redis-server', args, { stdio: 'ignore' }), unixsocket);
  }

  async close(): Promise<void> {
    for (const stop of this.stops) await stop();
    rmSync(this.root, { recursive: true, force: true });
  }

  private async serve(child: ChildProcess, socket: string): Promise<string> {
    const gone = once(child, 'exit');
    this.stops.push(() => {
      child.kill('SIGKILL');
      return gone;
    });
    await until(socket, () => existsSync(socket));
    return socket;
  }
}

/** Runs a suite on a stage of its own. */
export async function onStage(suite: (stage: Stage) => Promise<void>): Promise<void> {
  const stage = new Stage();
  try {
    await suite(stage);
  } finally {
    await stage.close();
  }
}

/** The sockets of new tasks that no quota will stop. */
export async function writers(box: TestBox, count: number, spec: Partial<SpecInput> = {}): Promise<string[]> {
  const tasks = await Promise.all(Array.from({ length: count }, () => box.spawn({ quota: NO_QUOTA, ...spec })));
  return tasks.map(({ socket }) => socket);
}
