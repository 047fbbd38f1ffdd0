import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, Refusal } from '../../shared/errors.ts';
import type { Checkpoints, ConsistencyProof, InclusionProof, SignedCheckpoint } from '../../shared/proofs.ts';
import type { DamageRecord, Head } from '../log/chain.ts';
import type { Line } from '../log/line.ts';
import type { Journal } from '../state/journal.ts';
import { isOutOfRoom, realDisk } from '../system/disk.ts';
import type { Settings } from '../system/settings.ts';
import { BACKLOG_LINES, catchUp } from './follow.ts';
import { consistencyRanges, inclusionRanges } from './merkle.ts';
import { SignedRecord } from './signed-record.ts';
import { Signer } from './signer.ts';
import { Tree } from './tree.ts';

interface Parts {
  settings: Settings;
  log: { damage: DamageRecord; head: Head };
  journal: Journal;
  warn(message: string): void;
}

/** The wait after a boot, and after a failure. */
const PAUSE_MS = 2000;

/** Signed checkpoints of the log, and proofs about them. A small box that is asked for none makes no file for them. */
export class Proofs {
  readonly forApps: Checkpoints = {
    size: () => this.parts.journal.stored.lines,
    sign: () => this.checkpoint(),
    consistency: (from, to) => this.consistency(from, to),
    confront: (checkpoint) => this.withSigner((signer) => signer.confront(checkpoint)),
  };
  private readonly parts: Parts;
  private readonly folder: string;
  private readonly keyPath: string;
  private readonly stopping = new AbortController();
  private openedTree: Tree | undefined;
  private openedSigner: Promise<Signer> | undefined;
  /** Set while the tree waits for the log to get far enough ahead. */
  private wake: (() => void) | undefined;

  constructor(parts: Parts) {
    this.parts = parts;
    this.folder = join(parts.settings.home.root, 'proofs');
    this.keyPath = join(parts.settings.home.root, 'signing.key');
  }

  /** In the background: finds out whether the log went back, and keeps the tree near its end. */
  start(): void {
    this.parts.journal.onCommit((lines) => this.committed(lines));
    void this.follow();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    const saving = this.parts.log.damage.unaccepted ? this.openedTree?.forget() : this.openedTree?.save();
    await saving?.catch((error) => this.parts.warn(`The tree of hashes was not saved: ${messageOf(error)}`));
  }

  /** Covers the lines that are on disk at this call, and no later one. */
  checkpoint(): Promise<SignedCheckpoint> {
    const size = this.parts.journal.stored.lines;
    return this.withSigner((signer) => signer.checkpoint(size));
  }

  async inclusion(index: number, size: number): Promise<InclusionProof> {
    this.checkSize(size);
    if (index >= size) throw new Refusal('bad_request', `Line ${index + 1} is not among the first ${size}.`);
    return { index, size, hashes: await this.withTree((tree) => tree.rootsOf(inclusionRanges(index, size))) };
  }

  async consistency(from: number, to: number): Promise<ConsistencyProof> {
    this.checkSize(to);
    if (!Number.isSafeInteger(from) || from < 0 || from > to)
      throw new Refusal('bad_request', `from is ${from}, and must be between 0 and to (${to}).`);
    return { from, to, hashes: await this.withTree((tree) => tree.rootsOf(consistencyRanges(from, to))) };
  }

  withSigner<T>(use: (signer: Signer) => T | Promise<T>): Promise<T> {
    return this.withTree(async () => use(await this.signer()));
  }

  async withTree<T>(use: (tree: Tree) => T | Promise<T>): Promise<T> {
    const { unaccepted } = this.parts.log.damage;
    try {
      if (!unaccepted) return await use(this.tree());
      // The tree may hold the hash of the damaged line, which would be wrong once a restore has mended the log.
      if (this.openedTree?.size) await this.openedTree.forget();
    } catch (error) {
      if (!isOutOfRoom(error)) throw error;
      throw new Refusal('disk_full', "The log's disk is full, so nothing can be signed or proved. Free some space.");
    }
    throw new Refusal('conflict', `The box signs nothing while its log is damaged: ${unaccepted.message}.`);
  }

  private checkSize(size: number): void {
    const { lines } = this.parts.journal.stored;
    if (!Number.isSafeInteger(size) || size > lines)
      throw new Refusal('bad_request', `The log has ${lines} lines, so there is no tree of size ${size}.`);
  }

  private get isBehind(): boolean {
    return this.parts.journal.stored.lines - (this.openedTree?.size ?? 0) >= BACKLOG_LINES;
  }

  private committed(lines: Line[]): void {
    const { head } = this.parts.log;
    // A line's hash is the next one's `prev`.
    this.openedTree?.recent.add(
      head.lines - lines.length,
      lines.map((_, at) => lines[at + 1]?.prev ?? head.hash),
    );
    if (this.isBehind) this.wake?.();
  }

  /**
   * Resolves once the tree is far enough behind the log. If it is so already, as after a boot, this waits for the next
   * commit or for PAUSE_MS.
   */
  private async nextTurn(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.wake = resolve;
      if (this.isBehind) setTimeout(resolve, PAUSE_MS).unref();
    });
    this.wake = undefined;
  }

  private async follow(): Promise<void> {
    const { journal, warn } = this.parts;
    const { signal } = this.stopping;
    const hasSigned = existsSync(this.keyPath);
    for (let trouble: string | undefined; !signal.aborted; ) {
      try {
        if (hasSigned) await this.withSigner(() => {});
        await this.nextTurn();
        await this.withTree((tree) => catchUp(tree, journal.stored, signal));
        trouble = undefined;
      } catch (error) {
        if (trouble !== messageOf(error)) warn(`Checkpoints cannot be made for now. ${messageOf(error)}`);
        trouble = messageOf(error);
        await sleep(PAUSE_MS, undefined, { ref: false });
      }
    }
  }

  private tree(): Tree {
    if (this.openedTree) return this.openedTree;
    const { journal, log, settings } = this.parts;
    if (mkdirSync(this.folder, { recursive: true, mode: 0o700 })) realDisk.syncFolder(settings.home.root);
    this.openedTree = new Tree(join(this.folder, 'tree'), journal.stored, log.damage.digest);
    return this.openedTree;
  }

  private signer(): Promise<Signer> {
    this.openedSigner ??= this.openSigner().catch((error) => {
      this.openedSigner = undefined;
      throw error;
    });
    return this.openedSigner;
  }

  private async openSigner(): Promise<Signer> {
    const { journal, warn } = this.parts;
    return Signer.open({
      keyPath: this.keyPath,
      record: new SignedRecord(this.folder),
      tree: this.tree(),
      log: journal.stored,
      async announce(newOrigin, why, who) {
        const text = `Checkpoints have the new origin ${newOrigin.origin}, because ${why}.`;
        warn(`${text} For its verifier key, run: boxlog checkpoint --key`);
        const write = () => journal.write(undefined, ['note', { track: 'security', data: { newOrigin }, text, who }]);
        await journal.waitBriefly(journal.retryUntilWritten(write));
      },
    });
  }
}
