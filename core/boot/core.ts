import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/errors.ts';
import { formatBytes } from '../../shared/sizes.ts';
import { type AdminServer, listenForAdmins } from '../api/server.ts';
import { BrokerPool } from '../brokers/pool.ts';
import { Log } from '../log/log.ts';
import type { Progress } from '../log/replay.ts';
import { Policy } from '../policy/policy.ts';
import { stateReducer } from '../state/reducer.ts';
import { noteVaultChanges } from '../state/vault-notes.ts';
import { giveMemoryBackPromptly } from '../system/memory.ts';
import { favourEventLoop } from '../system/priority.ts';
import type { Settings } from '../system/settings.ts';
import { TaskSecrets } from '../vault/task-secrets.ts';
import { loadTokens } from '../vault/tokens.ts';
import { Vault } from '../vault/vault.ts';
import { assemble, type Box } from './box.ts';
import { checkCanServe, claimHome } from './home.ts';
import { enterOwnScope } from './scope.ts';

export interface CoreOptions {
  acceptDamage: boolean;
  progress?: Progress;
  /** Gets scrubbed text. */
  warn(message: string): void;
}

export interface Core {
  /** Stops at once or, with `drain`, when the live tasks have ended. Unfinished tasks resume under the next core. */
  stop(drain: boolean): void;
  /** Resolves once it has stopped. The process should then exit. */
  stopped: Promise<void>;
}

/** The first requests after a boot go before the snapshot and the audit. */
const CHORES_AFTER_MS = 500;
const SNAPSHOT_EVERY_MS = 30_000;
/** A tool that is still running after this is cut off, as by a crash. */
const TOOL_GRACE_MS = 3000;

/** Settles what the last core left unfinished. Resolves to what starts the tasks again. */
async function recover({ files, supervisor, calls, metering, approvals, journal, live }: Box): Promise<() => void> {
  await metering.recover();
  await files.recover();
  const resumeTasks = await supervisor.recover();
  await calls.recover(live);
  await journal.waitBriefly(Promise.all([...live.values()].map((task) => approvals.reconcile(task))));
  return resumeTasks;
}

async function shutDown(
  { supervisor, calls, readers, log, integrity, proofs, files }: Box,
  server: AdminServer,
): Promise<void> {
  readers.stop();
  await Promise.all([files.close(), supervisor.suspend()]);
  await Promise.race([calls.settled(), sleep(TOOL_GRACE_MS)]);
  await log.settled();
  await supervisor.stopBrokers();
  await log.settled();
  await integrity.checkFile();
  await proofs.stop();
  log.saveSnapshot();
  server.close();
}

/**
 * Makes this process the core of a box. Resolves once the API answers. Rejects, with a message for a person, if it
 * cannot start; the process should then exit, which releases all that was taken.
 */
export async function startCore(settings: Settings, options: CoreOptions): Promise<Core> {
  const { home } = settings;
  checkCanServe(settings);
  claimHome(home);
  // Before any other process is started, since only this one moves.
  if (settings.isolated) await enterOwnScope(home);
  const vault = new Vault(settings.vaultFile, home.vaultTraces);
  const policy = new Policy(home.policy);
  const secrets = new TaskSecrets(vault, home);
  const warn = (message: string): void => options.warn(secrets.scrubber().scrub(message));
  const die = (reason: string): never => {
    warn(`${reason}. The core is exiting; all that it acknowledged is in the log.`);
    process.exit(1);
  };
  process.on('uncaughtException', (error) => die(`Unexpected error: ${error.stack ?? error}`));
  // An app's forgotten promise has changed no state of the core's, so it is no reason to stop every task.
  process.on('unhandledRejection', (error) => warn(`Unhandled rejection: ${(error as Error)?.stack ?? error}`));

  const tokens = loadTokens(home);
  vault.hideTokens(Object.values(tokens));
  const log = await Log.open({
    path: home.log,
    cacheFolder: home.cache,
    reducer: stateReducer,
    acceptDamage: options.acceptDamage,
    progress: options.progress,
    broken: (error) => die(error.message),
  });
  if (log.tornTail) {
    const { bytes, savedAs } = log.tornTail;
    const copy = savedAs ? `They are saved in ${savedAs}.` : 'There was no room to save them.';
    warn(`The log ended in ${formatBytes(bytes)} of an unfinished line, which were cut off. ${copy}`);
  }

  const pool = new BrokerPool(vault, secrets);
  const box = assemble({ settings, log, vault, secrets, tokens, policy, pool, warn });
  const { journal, supervisor, live, integrity } = box;
  await box.apps.loadAll(settings).catch((error) => Promise.reject(new Error(vault.scrubber.scrub(messageOf(error)))));

  let stopNow: () => void;
  const stopAsked = new Promise<void>((resolve) => {
    stopNow = resolve;
  });
  const stop = (drain: boolean): void => {
    supervisor.draining = true;
    void journal.until(() => !drain || [...live.values()].every(({ record }) => !record.live)).then(stopNow);
  };
  // Listening comes first, so that a port in use stops the boot before any task is touched.
  const server = await listenForAdmins({ ...box, stop });

  await integrity.acceptDamage();
  const resumeTasks = await recover(box).catch((error) => integrity.explainFailedBoot(error));
  server.open();
  // Only now, since replaying a long log is quicker with a heap that grows freely.
  giveMemoryBackPromptly();
  if (settings.isolated) favourEventLoop();

  pool.fill();
  resumeTasks();
  box.proofs.start();
  box.readers.start();
  vault.watch((changes) => void noteVaultChanges(box, changes), warn);
  policy.watch(journal, warn);
  box.archiver.watch(() => policy.current.archiveBytes);
  setTimeout(() => {
    log.saveSnapshot();
    void integrity.check();
    void log.sketch();
  }, CHORES_AFTER_MS).unref();
  setInterval(() => {
    log.saveSnapshot();
    void log.sketch();
  }, SNAPSHOT_EVERY_MS).unref();
  return { stop, stopped: stopAsked.then(() => shutDown(box, server)) };
}
