// Checks the box's own files. Where a running core has an answer, that is used instead of reading them.
import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import type { ChainStatus, Status } from '../../../../shared/admin.ts';
import { Refusal } from '../../../../shared/errors.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { checkNotShared, checkSocketPaths } from '../../../boot/home.ts';
import { verifyLog } from '../../../log/verify.ts';
import { readPolicy } from '../../../policy/read.ts';
import type { Home } from '../../../system/paths.ts';
import { diskSpace, roomAt } from '../../../system/space.ts';
import { readVaultFile } from '../../../vault/file.ts';
import { readTraces } from '../../../vault/retired.ts';
import { openLog } from '../open-log.ts';
import { adminOf, settingsOf } from '../options.ts';
import { progressOf } from '../output.ts';
import { attempt, type Finding, failed, type Outcome, ok, skipped, warning } from './finding.ts';

/** Those of about 400 keys. Every broker holds them. */
const MANY_TRACES = 3000;
/** The same share as in the alert BoxlogDiskLow of deploy/boxlog.rules.yml. */
const LOW_DISK_SHARE = 0.1;
const MAKE_ROOM = 'Make room with boxlog prune and boxlog archive, or move the home to a larger disk.';
const MEND_LOG = 'Run boxlog verify, and see BoxlogLogDamaged in docs/operations.md.';

/** The home or, until there is one, the folder that it will be made in. */
export const nearestTo = (path: string): string => (existsSync(path) ? path : nearestTo(dirname(path)));

function checkHome(home: Home, isolated: boolean): Outcome {
  checkSocketPaths(home);
  const nearest = nearestTo(home.root);
  const stats = statSync(nearest);
  if (!stats.isDirectory()) throw new Error(`${nearest} is not a folder.`);
  if (diskSpace(nearest).readOnly) throw new Error(`${nearest} is on a read-only disk.`);
  if (nearest !== home.root) return ok(`${home.root} is made when a core first starts.`);
  checkNotShared(home, stats.mode);
  if (stats.mode & 0o066) return warning(`${home.root} is open to other users.`, `Run: chmod 711 ${home.root}`);
  if (isolated && stats.uid !== 0) {
    return warning(
      `${home.root} is not root's, so its owner can replace the log.`,
      `Run: sudo chown root ${home.root}`,
    );
  }
  return ok(`${home.root} is closed to other users.`);
}

function judgeRoom({ freeBytes, sizeBytes }: Omit<Status['disk'], 'reserveBytes'>): Outcome {
  const message = `${formatSize(freeBytes)} of ${formatSize(sizeBytes)} are free.`;
  return freeBytes < sizeBytes * LOW_DISK_SHARE ? warning(message, MAKE_ROOM) : ok(message);
}

function checkRoom(path: string): Outcome {
  const { free, reserve, freeFiles, reserveFiles } = roomAt(path);
  if (free <= reserve) return failed(`Only ${formatSize(free)} are free, which is kept for the log.`, MAKE_ROOM);
  if (freeFiles <= reserveFiles) return failed('The disk has no inodes left for tasks.', MAKE_ROOM);
  return judgeRoom(diskSpace(path));
}

function checkVault(path: string, home: Home): Outcome {
  const traces = readTraces(home.vaultTraces).values.reduce((sum, [, { length }]) => sum + length, 0);
  const { entries, exposure } = readVaultFile(path);
  if (exposure) return failed(`${path} is open to other users.`, `Run: chmod 600 ${path}`);
  if (traces > MANY_TRACES) {
    return warning(
      'The box hides very many former secrets, which slows every task.',
      `If they are all revoked, stop the core and delete ${home.vaultTraces}.`,
    );
  }
  return ok(entries.length === 0 ? 'The vault is empty.' : 'The vault can be read, and is closed to other users.');
}

function checkPolicy(path: string): Outcome {
  readPolicy(path);
  return ok(existsSync(path) ? `${path} is valid.` : 'There is no policy.json, so the defaults hold.');
}

function judgeChain({ state, message = '' }: ChainStatus): Outcome {
  if (state === 'intact') return ok('The chain holds.');
  if (state === 'checking') return skipped('The core is still checking the chain.');
  if (state === 'damaged') return failed(`The log is damaged: ${message}.`, MEND_LOG);
  const what = state === 'accepted' ? 'has damage that an admin has accepted' : 'could not be checked';
  return warning(`The log ${what}.`, 'For the details, run: boxlog verify');
}

async function checkChain(command: Command): Promise<Outcome> {
  if (!existsSync(settingsOf(command).home.log)) return ok('There is no log yet.');
  const { file, end } = await openLog(command);
  const { damage, archiveProblems } = await verifyLog(file, end, { progress: progressOf('Checking the chain') });
  const problem = archiveProblems[0]?.message ?? (damage.unaccepted && file.explain(damage.unaccepted));
  return judgeChain(problem ? { state: 'damaged', message: problem } : { state: damage.first ? 'accepted' : 'intact' });
}

/** Turns an error into a failure with this fix. A check that the caller has no right to make is only skipped. */
const orFail = (fix: string) => (cause: string, error: unknown) => {
  const isRefused = error instanceof Refusal && ['unauthorized', 'forbidden'].includes(error.code);
  return isRefused || cause.includes('EACCES') ? skipped('You may not read it. Use sudo.') : failed(cause, fix);
};

export async function checkBox(command: Command, status: Status | undefined, isolated: boolean): Promise<Finding[]> {
  const { home, vaultFile } = settingsOf(command);
  const chain = () => (status ? judgeChain(status.chain) : checkChain(command));
  const editVault = 'Correct the vault, which is read again at once.';
  const editPolicy = 'Correct that field, or remove the file to have the defaults.';
  if (adminOf(command).url) {
    if (!status) return [];
    return [
      { check: 'room', ...judgeRoom(status.disk) },
      ...(status.vaultProblem ? [{ check: 'vault', ...failed(status.vaultProblem, editVault) }] : []),
      ...(status.policyProblem ? [{ check: 'policy', ...failed(status.policyProblem, editPolicy) }] : []),
      { check: 'chain', ...judgeChain(status.chain) },
    ];
  }
  return [
    await attempt('home', () => checkHome(home, isolated), orFail('Set BOX_HOME to another folder.')),
    await attempt('room', () => checkRoom(nearestTo(home.root)), orFail(MAKE_ROOM)),
    await attempt('vault', () => checkVault(vaultFile, home), orFail(editVault)),
    await attempt('policy', () => checkPolicy(home.policy), orFail(editPolicy)),
    await attempt('chain', chain, orFail(MEND_LOG)),
  ];
}
