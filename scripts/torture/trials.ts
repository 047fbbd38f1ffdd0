// Each trial puts an isolated box under load, hurts it again and again, and throws if the one rule is broken.

import { rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestBox, type TestTask, until } from '../../core/clients/testing/index.ts';
import { Home } from '../../core/system/paths.ts';
import { GIB, MIB } from '../../shared/limits.ts';
import { formatSize } from '../../shared/sizes.ts';
import { LoopDisk } from './disks.ts';
import { Ledger, wholeLog } from './ledger.ts';
import { Load } from './load.ts';
import type { Random } from './random.ts';

export interface Trial {
  /** An empty folder of its own. */
  folder: string;
  rounds: number;
  random: Random;
  /** Aborts when the run is interrupted. */
  signal: AbortSignal;
}

interface Rig {
  box: TestBox;
  tasks: TestTask[];
  load: Load;
  ledger: Ledger;
  round: number;
}

const TASKS = 3;
const LONGEST_CALM_MS = 120;

/** Calls `hurt` once a round, at a random moment, and has every writer get through after each. */
async function underLoad({ rounds, random, signal }: Trial, home: string, hurt: (rig: Rig) => Promise<void>) {
  const box = new TestBox({ home, isolated: true });
  const ledger = new Ledger();
  let load: Load | undefined;
  try {
    await box.start();
    const tasks = await Promise.all(Array.from({ length: TASKS }, () => box.spawn({ quota: { totalBytes: GIB } })));
    load = new Load(tasks, ledger, random);
    await load.flowing();
    for (let round = 0; round < rounds; round++) {
      await sleep(random(LONGEST_CALM_MS), undefined, { signal });
      await hurt({ box, tasks, load, ledger, round });
      await load.flowing();
    }
    await load.stop();
    // A stop can cut an archive off too. The boot clears what that leaves, and with no policy it starts no other.
    rmSync(new Home(home).policy, { force: true });
    await box.restart();
    await box.stop();
  } finally {
    await box.crash();
    await load?.stop();
  }
  // No complete line is ever cut or changed, so whatever a round lost is still missing now.
  const log = wholeLog(home);
  ledger.judge(log);
  const { code, stdout } = await box.cli(['verify']);
  if (code !== 0) throw new Error(`boxlog verify disagrees: ${stdout}`);
  const { acknowledged, refused } = ledger;
  return `${acknowledged.size} events acknowledged and none lost, ${refused.size} refused and absent; ${formatSize(log.length)}`;
}

async function onLoopDisk(trial: Trial, bytes: number, hurt: (disk: LoopDisk, rig: Rig) => Promise<void>) {
  const disk = new LoopDisk(trial.folder, bytes);
  try {
    return await underLoad(trial, disk.path, (rig) => hurt(disk, rig));
  } finally {
    disk.unmount();
  }
}

/** SIGKILL for the core and for a broker, in turn. */
export function kills(trial: Trial): Promise<string> {
  return underLoad(trial, trial.folder, async ({ box, tasks, round }) => {
    if (round % 2 === 0) {
      await box.crash();
      await box.start();
      return;
    }
    const task = tasks[trial.random(tasks.length)] as TestTask;
    const pid = (await task.now()).brokerPid as number;
    process.kill(pid, 'SIGKILL');
    await until('a new broker', async () => ![pid, undefined].includes((await task.now()).brokerPid));
  });
}

/** Has a confined worker write a file, with no fsync of its own, and log a step. Returns the check, for after a restart. */
export async function writeFileAndStep(box: TestBox): Promise<() => Promise<void>> {
  const script = `if curl -s --unix-socket "$BOX_SOCKET" http://box/task | grep -q "wrote in $BOX_TASK"; then grep -qx precious kept.txt
    else echo precious > kept.txt; boxlog step "wrote in $BOX_TASK"; sleep 600; fi`;
  const task = await box.spawn({ command: ['sh', '-c', script] });
  await task.waitForEvent({ type: 'task.step' });
  return async () => {
    const { state, error } = await task.ended();
    if (state !== 'done')
      throw new Error(`a step was acknowledged, and the file that its worker had written is lost (${error})`);
  };
}

export function powerCuts(trial: Trial): Promise<string> {
  return onLoopDisk(trial, GIB, async (disk, { box, ledger, round }) => {
    // Not in every round, since the flush of a task's files would also do the work of a missing fsync of the log.
    const checkFile = round % 2 === 1 ? await writeFileAndStep(box) : undefined;
    await disk.cutPower(box);
    const log = wholeLog(box.home);
    ledger.judge(log.subarray(0, log.lastIndexOf('\n') + 1));
    await box.start();
    await checkFile?.();
  });
}

/**
 * The box archives all the time, and is asked to as well. In turn it is killed, loses power, and has its disk filled,
 * each at a random moment of that.
 */
export function archives(trial: Trial): Promise<string> {
  const archive = (box: TestBox) => box.api('POST', '/api/archive').catch(() => undefined);
  return onLoopDisk(trial, 512 * MIB, async (disk, { box, round }) => {
    if (round === 0) writeFileSync(new Home(box.home).policy, '{"archiveBytes":200000}', { flush: true });
    const first = await archive(box);
    if (first?.status !== 200) throw new Error(`an archive failed on a healthy disk: ${first?.text}`);
    const asked = Promise.all([archive(box), archive(box), archive(box)]);
    await sleep(trial.random(LONGEST_CALM_MS));
    if (round % 4 === 3) {
      disk.fill();
      await Promise.all([asked, archive(box)]);
      return disk.free();
    }
    await (round % 4 === 1 ? disk.cutPower(box) : box.crash());
    await asked;
    await box.start();
  });
}

/** Fills the disk until writers get 507, then frees it. In every other round the core is killed and boots meanwhile. */
export function fullDisks(trial: Trial): Promise<string> {
  return onLoopDisk(trial, 256 * MIB, async (disk, { box, load, round }) => {
    const refusing = (before = load.diskFull) => until('writers to get 507', () => load.diskFull > before + 50);
    disk.fill();
    await refusing();
    if (round % 2 === 1) {
      await box.crash();
      await box.start();
      await refusing();
    }
    await box.events({ type: 'task.created' });
    disk.free();
  });
}
