import { watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import type { Journal } from '../state/journal.ts';
import { matchesInAnyCase } from './names.ts';
import { readPolicy } from './read.ts';
import { type PolicyFields, policySchema } from './schema.ts';
import { type KnownNames, unmatchedNames } from './unmatched.ts';

/** Polling, unlike inotify, follows a file through renames, links and mounts. */
const POLL_MS = 200;

/** What an admin has set for the whole box in `policy.json`, which need not exist. */
export class Policy {
  /** The last good policy. An edit replaces the object, so read it anew for each decision. */
  current: PolicyFields;
  /** What is wrong with the file right now, if anything. */
  problem: string | undefined;
  /** The policy is read before the apps are, so this is set later. */
  known: (() => KnownNames) | undefined;
  private readonly path: string;

  /** Throws, naming the field, if the file is there and cannot be used. */
  constructor(path: string) {
    this.path = path;
    this.current = readPolicy(path);
  }

  /** Whether `deny` or `shadow` names this tool. */
  lists(field: 'deny' | 'shadow', tool: string): boolean {
    return matchesInAnyCase(tool, this.current[field]);
  }

  /** A sentence for each name in the policy that nothing in the box has. */
  warnings(): string[] {
    return this.known ? unmatchedNames(this.current, this.known()) : [];
  }

  /** Follows edits of the file, and logs each as a `settings` note with the fields that changed. */
  watch(journal: Journal, warn: (problem: string) => void): void {
    const warnOfNames = (): string[] => {
      const warnings = this.warnings();
      for (const warning of warnings) warn(warning);
      return warnings;
    };
    warnOfNames();
    const reload = (): void => {
      const changed = this.reload();
      if (this.problem) warn(this.problem);
      if (changed.length === 0) return;
      const policy = Object.fromEntries(changed.map((field) => [field, this.current[field] ?? null]));
      const text = [`policy.json changed: ${changed.join(', ')}.`, ...warnOfNames()].join(' ');
      const note = { track: 'settings', data: { policy }, text };
      void journal.retryUntilWritten(() => journal.write(undefined, ['note', note]));
    };
    watchFile(this.path, { interval: POLL_MS, persistent: false }, reload);
    // The watcher compares with its own first look, and so misses an edit made since the boot read the file.
    setTimeout(reload, POLL_MS).unref();
  }

  /** Returns the fields that changed. */
  private reload(): (keyof PolicyFields)[] {
    const before = this.current;
    try {
      this.current = readPolicy(this.path);
      this.problem = undefined;
    } catch (error) {
      this.problem = `${messageOf(error)} The last good policy stays in force.`;
    }
    const fields = Object.keys(policySchema.shape) as (keyof PolicyFields)[];
    return fields.filter((field) => !isDeepStrictEqual(before[field], this.current[field]));
  }
}
