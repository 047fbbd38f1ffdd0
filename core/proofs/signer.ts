import { type KeyObject, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Who } from '../../shared/people.ts';
import type { SignedCheckpoint, VerifierKey } from '../../shared/proofs.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { HashGone } from './checked-hashes.ts';
import { type Checkpoint, checkpointText, parseCheckpoint } from './checkpoint.ts';
import { type Hash, rootOver } from './merkle.ts';
import { isSignedBy, signNote, verifierFor } from './note.ts';
import type { SignedRecord } from './signed-record.ts';
import { loadSigningKey } from './signing-key.ts';
import type { Tree } from './tree.ts';

interface Parts {
  keyPath: string;
  record: SignedRecord;
  tree: Tree;
  log: StoredLog;
  /** Puts a change of origin on record. `why` is a clause. */
  announce(change: { origin: string; was: string | undefined }, why: string, who?: Who): Promise<void>;
}

const differ = (size: number): string => `the first ${size} lines are not those that the box signed`;

/**
 * Signs checkpoints, and never two of one origin that contradict each other. Unless it can show that the log continues
 * the longest that it has signed, it takes a new origin.
 */
export class Signer {
  private readonly parts: Parts;
  private readonly privateKey: KeyObject;
  private readonly oneAtATime = new Semaphore(1);
  /** What the record holds. */
  private longest!: Checkpoint;
  /** Set while a change of origin could not be recorded: why the present origin must sign no more. */
  private mustLeave: string | undefined;

  static async open(parts: Parts): Promise<Signer> {
    const hadKey = existsSync(parts.keyPath);
    const signer = new Signer(parts, loadSigningKey(parts.keyPath));
    const saved = await parts.record.read();
    const longest = saved && parseCheckpoint(saved.checkpoint);
    if (!longest) {
      await signer.begin(undefined, hadKey ? 'the record of what the box has signed is gone' : undefined);
      return signer;
    }
    let why: string | undefined;
    if (!signer.hasSigned(saved.checkpoint)) why = 'the signing key has changed';
    else if (saved.isCopy) why = 'the home is a copy, so later checkpoints may have been signed';
    else why = await signer.contradictionOf(longest).catch(explainGone);
    if (why) await signer.begin(longest.origin, why);
    else signer.longest = longest;
    return signer;
  }

  private constructor(parts: Parts, privateKey: KeyObject) {
    this.parts = parts;
    this.privateKey = privateKey;
  }

  get key(): VerifierKey {
    const { origin } = this.longest;
    return { origin, key: verifierFor(origin, this.privateKey).text };
  }

  /** Signs the log's first `size` lines. */
  checkpoint(size: number): Promise<SignedCheckpoint> {
    return this.oneAtATime.run(async () => {
      if (this.mustLeave) await this.begin(this.longest.origin, this.mustLeave);
      const root = await this.rootAfterLongest(size);
      const checkpoint = { origin: this.longest.origin, size, root };
      if (size > this.longest.size) await this.record(checkpoint);
      return { checkpoint: this.sign(checkpoint.origin, checkpointText(checkpoint)), ...this.key, size, root };
    });
  }

  /** For a text that no verifier could take for a checkpoint. */
  sign(origin: string, text: string): string {
    return signNote(text, verifierFor(origin, this.privateKey), this.privateKey);
  }

  /** See Checkpoints.confront. */
  confront(signed: string): Promise<boolean> {
    return this.oneAtATime.run(async () => {
      const checkpoint = parseCheckpoint(signed);
      if (checkpoint?.origin !== this.longest.origin || !this.hasSigned(signed)) return false;
      const why = await this.contradictionOf(checkpoint);
      if (why) await this.begin(checkpoint.origin, why);
      return why !== undefined;
    });
  }

  newOrigin(why: string, who: Who): Promise<void> {
    return this.oneAtATime.run(() => this.begin(this.longest.origin, why, who));
  }

  hasSigned(signed: string): boolean {
    const checkpoint = parseCheckpoint(signed);
    return checkpoint !== undefined && isSignedBy(checkpoint.note, verifierFor(checkpoint.origin, this.privateKey));
  }

  /**
   * The root of the first `size` lines. It checks the longest checkpoint again each time, because a tree whose file is
   * damaged is made anew from the log, and someone may have edited that since the boot.
   */
  private async rootAfterLongest(size: number): Promise<Hash> {
    const { longest } = this;
    const [root, before] = await this.parts.tree.rootsOf([
      [0, size],
      [0, longest.size],
    ]);
    if (before !== longest.root) await this.begin(longest.origin, differ(longest.size));
    return root as Hash;
  }

  private async contradictionOf({ size, root }: Checkpoint): Promise<string | undefined> {
    const { log, tree } = this.parts;
    if (size > log.lines) return `the box has signed ${size} lines, and the log has only ${log.lines}`;
    return (await tree.rootAt(size)) === root ? undefined : differ(size);
  }

  /** The origin is random, since a counter would go back with the home. */
  private async begin(was: string | undefined, why: string | undefined, who?: Who): Promise<void> {
    const origin = `boxlog/${randomBytes(16).toString('hex')}`;
    this.mustLeave = why;
    await this.record({ origin, size: 0, root: rootOver([]) });
    this.mustLeave = undefined;
    if (why) await this.parts.announce({ origin, was }, why, who);
  }

  private async record(checkpoint: Checkpoint): Promise<void> {
    await this.parts.record.write(this.sign(checkpoint.origin, checkpointText(checkpoint)));
    this.longest = checkpoint;
  }
}

function explainGone(error: unknown): string {
  if (error instanceof HashGone) return 'the lines that the box last signed were taken away, and their hashes are lost';
  throw error;
}
