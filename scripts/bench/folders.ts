// What a folder costs: a task's start on a repository, the disk that views take, and diff and keep as folders grow.
// sandbox-runtime is the peer: install it anywhere, and put `srt`, with what it needs, on PATH or in BENCH_SRT_PATH.

import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startBox, type TestBox } from '../../core/clients/testing/index.ts';
import { bytesIn, removeTrees } from '../../core/system/files.ts';
import { figure, heading, interleave, peakMb, ratio, rested, time } from './measure.ts';
import { wants } from './parts.ts';
import { cli } from './programs.ts';

const TRACKED = 5000;
const IGNORED = 45_000;
const IGNORED_COPIES = 18;
/** With BENCH_FILES=500000 the suite takes several minutes. */
const MANY = Number(process.env.BENCH_FILES ?? 100_000);
const FILES_IN_A_FOLDER = 50;
const TASKS = 10;
const SRT_ENV = { ...process.env, PATH: [process.env.BENCH_SRT_PATH, process.env.PATH].filter(Boolean).join(':') };

const sh = (cwd: string, script: string) => execFileSync('sh', ['-ec', script], { cwd });
/** Times `job` on a flushed disk, or its own flushes would pay for what was written before it. */
const settled = (job: () => unknown) => () => {
  sh('/', 'sync -f /var/tmp');
  return rested(() => time(job))();
};

function fill(folder: string, files: number, bytes: number): void {
  for (let n = 0; n < files; n++) {
    const place = Math.floor(n / FILES_IN_A_FOLDER);
    const parent = join(folder, `${Math.floor(place / FILES_IN_A_FOLDER)}/${place}`);
    if (n % FILES_IN_A_FOLDER === 0) mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${n}.js`), bytes > 0 ? `${n}\n`.padStart(bytes, 'x') : '');
  }
}

const runOn = (box: TestBox, folder: string, ...command: string[]) =>
  cli(box, 'run', '--folder', folder, '--', ...command);

async function starts(box: TestBox, scratch: string, original: string): Promise<void> {
  let [folder, copies] = [original, 0];
  const srt = () => spawnSync('srt', ['true'], { cwd: folder, env: SRT_ENV });
  const hasSrt = srt().status === 0;
  const run = settled(() => runOn(box, folder, 'true'));
  const moveTo = (path: string) => {
    renameSync(folder, path);
    folder = path;
  };
  // All in the same rounds, since a new core gets quicker with each run, and the first run is judged by a difference.
  const ms = await interleave({
    // A folder at a new path has no view. Pruning the old one would not do: ext4 is slow to reuse inodes just freed.
    first() {
      moveTo(`${folder}+`);
      return run();
    },
    copy: settled(() => sh(folder, `cp -a src ${scratch}/copy-${copies++}`)),
    later: run,
    srt: hasSrt ? settled(srt) : () => 0,
  });
  moveTo(original);
  if (hasSrt) ratio('run on the repository, from the second on', ms.later, ' ms', 'srt true', ms.srt, { atMost: 0.75 });
  else console.log(`  (no row beside srt, which is missing or fails; a run took ${Math.round(ms.later)} ms)`);
  ratio('what the first run takes more', ms.first - ms.later, ' ms', 'cp -a of the tracked files', ms.copy, {
    atMost: 1,
  });
}

async function disk(box: TestBox, folder: string): Promise<void> {
  const megabytes = () => bytesIn(join(box.home, 'tasks'), join(box.home, 'views')) / 1e6;
  await cli(box, 'prune');
  await runOn(box, folder, 'true');
  const one = megabytes();
  for (let n = 1; n < TASKS; n++) await runOn(box, folder, 'true');
  ratio(`disk of ${TASKS} tasks on the unchanged folder`, megabytes(), ' MB', 'one task', one, { atMost: 1.1 });
  sh(folder, 'dd if=/dev/urandom of=large bs=1M count=100 status=none; truncate -s 10G large');
  const before = megabytes();
  await runOn(box, folder, 'true');
  figure('disk for a 10 GB file that nobody changes', megabytes() - before, ' MB', { atMost: 1 });
  sh(folder, 'rm large');
}

async function growth(box: TestBox, scratch: string): Promise<void> {
  const sizes = { small: TRACKED, large: MANY };
  const taken: Record<string, Record<'diff' | 'keep', number>> = {};
  for (const [name, files] of Object.entries(sizes)) {
    const folder = join(scratch, name);
    fill(folder, files, 0);
    const change = () => runOn(box, folder, 'sh', '-c', 'echo x >> 0/0/0.js');
    for (const nth of ['first', 'second']) figure(`${nth} run on ${files} files`, await time(change), ' ms');
    taken[name] = await interleave(
      {
        diff: settled(() => cli(box, 'diff', 'last')),
        keep: () => change().then(settled(() => cli(box, 'keep', 'last'))),
      },
      3,
    );
  }
  figure(`the core's peak memory, with ${MANY} files`, peakMb(box.pid as number), ' MB', { atMost: 300 });
  for (const job of ['diff', 'keep'] as const) {
    ratio(
      `${job} of one change among ${MANY} files`,
      taken.large?.[job] ?? 0,
      ' ms',
      `among ${TRACKED}`,
      taken.small?.[job] ?? 0,
      { atMost: 1.5 },
    );
  }
}

export async function run(): Promise<void> {
  heading(`Folders (a repository of ${TRACKED} tracked and ${IGNORED} ignored files)`);
  if (process.getuid?.() !== 0) {
    console.log('  (skipped: needs root)');
    return;
  }
  const scratch = mkdtempSync('/var/tmp/boxlog-bench-');
  const box = await startBox({ isolated: true });
  try {
    const folder = join(scratch, 'repository');
    fill(join(folder, 'src'), TRACKED, 2000);
    // Only their names are ever read, and hard links are much quicker to make and to remove.
    fill(join(folder, 'node_modules/0'), IGNORED / IGNORED_COPIES, 500);
    for (let n = 1; n < IGNORED_COPIES; n++) sh(folder, `cp -al node_modules/0 node_modules/${n}`);
    sh(
      folder,
      'echo node_modules > .gitignore; git init -q; git add -A; git -c user.name=b -c user.email=b@example.test commit -qm all',
    );
    if (wants('starts')) await starts(box, scratch, folder);
    if (wants('disk')) await disk(box, folder);
    if (wants('growth')) await growth(box, scratch);
  } finally {
    await box.close();
    removeTrees(scratch);
  }
}
