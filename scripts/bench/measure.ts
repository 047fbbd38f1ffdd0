// How every figure is taken: as the median of rounds that take turns with the peer's, so that both meet the same noise.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
/** Long enough for the core to have started another spare broker. */
const REST_MS = 400;

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

export const median = (values: number[]): number => percentile(values, 0.5);

/** Runs each contender once a round, each round starting with the next, and gives the median of each. */
export async function interleave<Name extends string>(
  contenders: Record<Name, () => number | Promise<number>>,
  rounds = ROUNDS,
): Promise<Record<Name, number>> {
  const names = Object.keys(contenders) as Name[];
  const samples = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length] as Name;
      samples.get(name)?.push(await contenders[name]());
    }
  }
  return Object.fromEntries([...samples].map(([name, values]) => [name, median(values)])) as Record<Name, number>;
}

/** Milliseconds that `job` takes. */
export async function time(job: () => unknown): Promise<number> {
  const start = performance.now();
  await job();
  return performance.now() - start;
}

/** The median of so many runs of `job`, one after another. */
export async function typical(count: number, job: () => Promise<number>): Promise<number> {
  const samples: number[] = [];
  while (samples.length < count) samples.push(await job());
  return median(samples);
}

/** A contender that waits until the core is at rest before it begins. */
export const rested = (job: () => Promise<number>) => () => sleep(REST_MS).then(job);

/** Milliseconds that `node -e 0` takes: the yardstick for all that has to start a process. */
export function bareNodeMs(): Promise<number> {
  return time(() => spawnSync(process.execPath, ['-e', '0']));
}

/** A field of a process's status or memory summary, in MB. */
function megabytes(pid: number, file: string, field: RegExp): number {
  const lines = readFileSync(`/proc/${pid}/${file}`, 'utf8').matchAll(field);
  return ([...lines].reduce((sum, [, kilobytes]) => sum + Number(kilobytes), 0) * 1024) / 1e6;
}

export const privateMb = (pid: number): number => megabytes(pid, 'smaps_rollup', /^Private_Dirty:\s+(\d+)/gm);
export const residentMb = (pid: number): number => megabytes(pid, 'status', /^VmRSS:\s+(\d+)/gm);
export const peakMb = (pid: number): number => megabytes(pid, 'status', /^VmHWM:\s+(\d+)/gm);

export type Target = { atLeast: number } | { atMost: number };

/** The targets that this run has missed. */
export const missed: string[] = [];

function amount(value: number, unit: string): string {
  return `${Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 })}${unit}`;
}

function verdict(label: string, value: number, unit: string, target: Target | undefined): string {
  if (!target) return '';
  const [met, bound] =
    'atLeast' in target
      ? [value >= target.atLeast, `>= ${target.atLeast}`]
      : [value <= target.atMost, `<= ${target.atMost}`];
  if (!met) missed.push(label);
  return `  (target ${bound}${unit}: ${met ? 'met' : 'MISSED'})`;
}

export function heading(text: string): void {
  console.log(`\n${text}`);
}

/** Prints a figure on its own. `unit` follows the number directly, as in `' ms'` or `'/s'`. */
export function figure(label: string, value: number, unit: string, target?: Target): void {
  console.log(`  ${label.padEnd(46)}${amount(value, unit).padStart(12)}${verdict(label, value, unit, target)}`);
}

/** Prints a figure beside its peer's, with their ratio. The target is for the ratio. */
export function ratio(
  label: string,
  value: number,
  unit: string,
  peer: string,
  peerValue: number,
  target?: Target,
): void {
  const times = value / peerValue;
  const beside = `${amount(times, 'x')} ${peer} (${amount(peerValue, unit)})`;
  console.log(
    `  ${label.padEnd(46)}${amount(value, unit).padStart(12)}  ${beside}${verdict(`${label} beside ${peer}`, times, 'x', target)}`,
  );
}
