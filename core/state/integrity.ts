import { type Stats, statSync } from 'node:fs';
import type { ChainStatus } from '../../shared/admin.ts';
import { messageOf } from '../../shared/errors.ts';
import { auditLog } from '../log/audit.ts';
import { besideLog } from '../log/backup.ts';
import { type Log, LogDamaged } from '../log/log.ts';
import type { Settings } from '../system/settings.ts';
import type { Journal } from './journal.ts';
import type { State } from './records.ts';

interface Parts {
  settings: Settings;
  log: Log<State>;
  journal: Journal;
  warn(message: string): void;
}

const LOOK_EVERY_MS = 1000;

/** What is known of the chain, and the `security` notes that put damage on record. */
export class Integrity {
  private readonly parts: Parts;
  private inode: number | undefined;
  private audit: 'checking' | 'unchecked' | 'intact';

  constructor(parts: Parts) {
    this.parts = parts;
    this.inode = this.fileAtPath()?.ino;
    this.audit = parts.log.uncheckedBytes > 0 ? 'checking' : 'intact';
    // This runs before the commit is acknowledged, so that no event is acknowledged that no later boot would find.
    parts.journal.onCommit(() => void this.exitIfDisplaced());
  }

  status(): ChainStatus {
    const { first, unaccepted } = this.parts.log.damage;
    if (unaccepted) return { state: 'damaged', ...unaccepted };
    return first ? { state: 'accepted', ...first } : { state: this.audit };
  }

  /** If the log was opened despite damage, records that, after which no unfinished task is resumed. */
  async acceptDamage(): Promise<void> {
    const { log, journal, warn } = this.parts;
    const { unaccepted } = log.damage;
    if (!unaccepted) return;
    const text = `An admin accepted damage to the log: ${unaccepted.message}.`;
    await log.acceptDamage((data) => journal.write(undefined, ['note', { track: 'security', data, text }]));
    warn(text);
  }

  /** For a boot that failed. Rejects with the damage, if a line that it took on trust has any; else with `error`. */
  async explainFailedBoot(error: unknown): Promise<never> {
    const { log, settings } = this.parts;
    if (this.audit !== 'checking') throw error;
    const damage = await auditLog(settings.home.log, log.uncheckedBytes).catch(() => undefined);
    if (!damage) throw error;
    log.distrust(damage);
    throw new LogDamaged(settings.home.log, damage);
  }

  /** Checks, in the background, whatever the boot took on trust, and that the log stays where it is. */
  async check(): Promise<void> {
    const { log, journal, settings, warn } = this.parts;
    setInterval(() => this.checkFile(), LOOK_EVERY_MS).unref();
    for (const path of log.superseded) warn(`An archive had lines that the restored log lacks. It is now ${path}.`);
    if (this.audit !== 'checking') return;
    try {
      const damage = await auditLog(settings.home.log, log.uncheckedBytes);
      this.audit = 'intact';
      if (!damage) return;
      log.distrust(damage);
      const text = `The log is damaged: ${damage.message}.`;
      warn(`${text} The next start needs a restored backup or --accept-damage.`);
      await journal.retryUntilWritten(() =>
        journal.write(undefined, ['note', { track: 'security', data: { damage }, text }]),
      );
    } catch (error) {
      this.audit = 'unchecked';
      warn(`The log could not be checked in the background: ${messageOf(error)}. Run: boxlog verify`);
    }
  }

  /** Ends the process if the log is no longer the file that the core writes, having saved what it can. */
  async checkFile(): Promise<void> {
    await this.exitIfDisplaced();
    if (this.parts.log.reader.wasCut()) this.exitForCut();
  }

  /** The core itself has just put a new file in the log's place. */
  adoptFile(): void {
    this.inode = this.fileAtPath()?.ino;
  }

  private fileAtPath(): Stats | undefined {
    return statSync(this.parts.settings.home.log, { throwIfNoEntry: false });
  }

  private exitForCut(): never {
    const { settings, warn } = this.parts;
    warn(
      `${settings.home.log} was cut short by another program, so the core is exiting. Never rotate the log; use: boxlog archive`,
    );
    process.exit(1);
  }

  /** After `rm`, `mv`, an editor's save or a rotation, the core would go on acknowledging events that no later boot will see. */
  private async exitIfDisplaced(): Promise<void> {
    const { log, settings, warn } = this.parts;
    if (this.fileAtPath()?.ino === this.inode) return;
    const path = besideLog(settings.home.log, 'displaced');
    const rescue = await log.copyTo(path).then(
      () => `All that it wrote is saved in ${path}; move that back before the next start.`,
      (error) => `What it wrote could not be saved (${messageOf(error)}).`,
    );
    warn(`${settings.home.log} was moved, deleted or replaced, so the core is exiting. ${rescue}`);
    process.exit(1);
  }
}
