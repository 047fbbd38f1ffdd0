import { statSync } from 'node:fs';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { fingerprintsOf } from '../../shared/scrub/fingerprints.ts';
import { isSecretName, urlPasswordsIn } from '../../shared/scrub/names.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import { editVaultFile, readVaultFile, type VaultFile } from './file.ts';
import type { Entry } from './parse.ts';
import { Retired } from './retired.ts';

/** The `data` of a `vault` note. */
export type VaultChange = { set: string } | { removed: string };

/** Polling, unlike inotify, follows a file through renames, links and mounts. */
const POLL_MS = 200;

/**
 * The vault's values, and the secrets to hide. A value that was ever a secret stays one until the core stops. Later cores
 * have only its traces, and hide it as a credential.
 */
export class Vault {
  /** Hides the vault's secrets and the box's tokens. Events hide credentials too: see TaskSecrets. */
  scrubber = new Scrubber([]);
  /** Rises whenever the scrubber changes. */
  version = 0;
  /** Called at once whenever a value or the secrets have changed. */
  readonly listeners = new Set<() => void>();
  private values = new Map<string, string>();
  private entries: Entry[] = [];
  private readonly secrets = new Set<string>();
  private readonly declared = new Set<string>();
  private readonly urlPasswords = new Set<string>();
  private readonly tokens: string[] = [];
  /** How many secrets of all kinds the scrubber has. */
  private hidden = 0;
  private readonly path: string;
  private readonly retired: Retired;
  private stamp: string;
  private fileProblem: string | undefined;

  /** Throws if a file cannot be read or other users can get at the vault. */
  constructor(path: string, tracesPath: string) {
    this.path = path;
    this.retired = new Retired(tracesPath);
    this.stamp = this.stampNow();
    this.load(readVaultFile(path));
    if (this.fileProblem) throw new Error(this.fileProblem);
  }

  /** What is wrong with its files right now, if anything. */
  get problem(): string | undefined {
    return this.fileProblem ?? this.retired.unsaved;
  }

  get(name: string): string | undefined {
    return this.values.get(name);
  }

  names(): string[] {
    return [...this.values.keys()].sort();
  }

  /** From now on the values of these names are secrets, whenever they are set. */
  declare(names: string[]): void {
    for (const name of names) this.declared.add(name);
    this.update();
  }

  /** Hides the box's own tokens. A scrubber gets only their fingerprints, so that no broker can act as an admin. */
  hideTokens(tokens: string[]): void {
    this.tokens.push(...tokens);
    this.update();
  }

  /** Sets `name`, or removes it if `value` is undefined. Returns every change, with those of an edit not yet seen. */
  edit(name: string, value: string | undefined): VaultChange[] {
    editVaultFile(this.path, name, value);
    this.stamp = this.stampNow();
    const others = this.load(readVaultFile(this.path)).filter((change) => Object.values(change)[0] !== name);
    return [...others, value === undefined ? { removed: name } : { set: name }];
  }

  /** Follows edits of the file. A bad one keeps the last good values. */
  watch(changed: (changes: VaultChange[]) => void, warn: (problem: string) => void): void {
    let mayPass = false;
    let unsaved: string | undefined;
    setInterval(() => {
      if (this.retired.unsaved) this.retired.save();
      if (this.retired.unsaved && !unsaved) warn(this.retired.unsaved);
      unsaved = this.retired.unsaved;
      const stamp = this.stampNow();
      const [isEdited, known] = [stamp !== this.stamp, this.fileProblem];
      if (!isEdited && !mayPass) return;
      this.stamp = stamp;
      mayPass = false;
      try {
        changed(this.load(readVaultFile(this.path)));
      } catch (error) {
        // A bad line stays bad until the next edit. After a fault of the system, a new secret may be waiting to be read.
        mayPass = !(error instanceof Refusal);
        this.fileProblem = `${messageOf(error)} The last good values stay in force.`;
      }
      if (this.fileProblem && (isEdited || this.fileProblem !== known)) warn(this.fileProblem);
    }, POLL_MS).unref();
  }

  private load({ entries, exposure }: VaultFile): VaultChange[] {
    const before = this.values;
    this.values = new Map(entries.map(({ name, value }) => [name, value]));
    this.fileProblem = exposure;
    this.entries = entries;
    this.update();
    return [
      ...[...this.values].filter(([name, value]) => before.get(name) !== value).map(([set]) => ({ set })),
      ...[...before.keys()].filter((name) => !this.values.has(name)).map((removed) => ({ removed })),
    ];
  }

  private update(): void {
    const { secrets, urlPasswords, tokens } = this;
    const current = new Set<string>();
    for (const { name, readings } of this.entries) {
      if (isSecretName(name) || this.declared.has(name)) for (const reading of readings) current.add(reading);
      for (const { spellings, isCommon } of readings.flatMap(urlPasswordsIn)) {
        for (const password of spellings) (isCommon ? urlPasswords : current).add(password);
      }
    }
    for (const secret of current) secrets.add(secret);
    this.retired.remember(current);
    const hidden = secrets.size + urlPasswords.size + tokens.length;
    // A former secret that now stands under a plain name is meant to be readable.
    const retired = this.retired.besides([...secrets, ...this.values.values()]);
    if (hidden > this.hidden || retired?.text !== this.scrubber.secrets.retired?.text) {
      // An admin may have put a token in the vault too, and it must not reach a broker that way.
      const values = tokens.reduce((all, token) => all.flatMap((value) => value.split(token)), [...secrets]);
      const fingerprints = tokens.flatMap(fingerprintsOf);
      this.scrubber = new Scrubber({ values, urlPasswords: [...urlPasswords], fingerprints, retired }, this.scrubber);
      this.hidden = hidden;
      this.version++;
    }
    for (const listener of this.listeners) listener();
  }

  private stampNow(): string {
    try {
      const stats = statSync(this.path, { bigint: true, throwIfNoEntry: false });
      return `${stats?.ino} ${stats?.size} ${stats?.ctimeNs}`;
    } catch (error) {
      return messageOf(error);
    }
  }
}
