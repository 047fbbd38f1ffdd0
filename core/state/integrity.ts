import { statSync } from 'node:fs';
import { messageOf } from '../../shared/errors.ts';
import type { Box } from '../boot/box.ts';
import { auditLog } from '../log/audit.ts';
import { besideLog } from '../log/backup.ts';
import { LogDamaged } from '../log/log.ts';

export interface ChainStatus {
  /** `checking`: the boot took part of the log on trust, and the audit has not finished. `unchecked`: it could not. */
  state: 'intact' | 'checking' | 'unchecked' | 'damaged' | 'accepted';
  /** The first damaged line, and what is wrong with it. */
  line?: number;
  message?: string;
}

const LOOK_EVERY_MS = 1000;

/** What is known of the chain, and the `security` notes that put damage on record. */
export class Integrity {
  private readonly box: Box;
  private readonly inode: bigint | undefined;
  private audit: 'checking' | 'unchecked' | 'intact';

  constructor(box: Box) {
    this.box = box;
    this.inode = this.inodeAtPath();
    this.audit = box.journal.log.uncheckedBytes > 0 ? 'checking' : 'intact';
  }

  status(): ChainStatus {
    const { first, unaccepted } = this.box.journal.log.damage;
    if (unaccepted) return { state: 'damaged', ...unaccepted };
    return first ? { state: 'accepted', ...first } : { state: this.audit };
  }

  /** If the log was opened despite damage, records that, after which no unfinished task is resumed. */
  async acceptDamage(): Promise<void> {
    const { journal, warn } = this.box;
    const { unaccepted } = journal.log.damage;
    if (!unaccepted) return;
    const text = `An admin accepted damage to the log: ${unaccepted.message}.`;
    await journal.log.acceptDamage((data) => journal.write(undefined, ['note', { track: 'security', data, text }]));
    warn(text);
  }

  /** For a boot that failed. Rejects with the damage, if a line that it took on trust has any; else with `error`. */
  async blame(error: unknown): Promise<never> {
    const { journal, settings } = this.box;
    if (this.audit !== 'checking') throw error;
    const damage = await auditLog(settings.home.log, journal.log.uncheckedBytes).catch(() => undefined);
    if (!damage) throw error;
    journal.log.distrust(damage);
    throw new LogDamaged(settings.home.log, damage);
  }

  /** Checks, in the background, whatever the boot took on trust, and that the log stays where it is. */
  async check(): Promise<void> {
    const { journal, settings, warn } = this.box;
    setInterval(() => this.exitIfDisplaced(), LOOK_EVERY_MS).unref();
    if (this.audit !== 'checking') return;
    try {
      const damage = await auditLog(settings.home.log, journal.log.uncheckedBytes);
      this.audit = 'intact';
      if (!damage) return;
      journal.log.distrust(damage);
      const text = `The log is damaged: ${damage.message}.`;
      warn(`${text} The next start needs a restored backup or --accept-damage.`);
      await journal.hold(() => journal.write(undefined, ['note', { track: 'security', data: { damage }, text }]));
    } catch (error) {
      this.audit = 'unchecked';
      warn(`The log could not be checked in the background: ${messageOf(error)}. Run: boxlog verify`);
    }
  }

  private inodeAtPath(): bigint | undefined {
    return statSync(this.box.settings.home.log, { bigint: true, throwIfNoEntry: false })?.ino;
  }

  /** After `rm`, `mv`, an editor's save or a rotation, the core would go on acknowledging events that no later boot will see. */
  private async exitIfDisplaced(): Promise<void> {
    const { journal, settings, warn } = this.box;
    if (this.inodeAtPath() === this.inode) {
      if (!journal.log.reader.wasCut()) return;
      warn(`${settings.home.log} was cut short by another program, so the core is exiting. Never rotate the log.`);
      process.exit(1);
    }
    const path = besideLog(settings.home.log, 'displaced');
    const rescue = await journal.log.copyTo(path).then(
      () => `All that it wrote is saved in ${path}; move that back before the next start.`,
      (error) => `What it wrote could not be saved (${messageOf(error)}).`,
    );
    warn(`${settings.home.log} was moved, deleted or replaced, so the core is exiting. ${rescue}`);
    process.exit(1);
  }
}
