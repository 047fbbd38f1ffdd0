import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import * as z from 'zod/mini';
import { messageOf } from '../../shared/errors.ts';
import { digestOf, TRACE, type TraceList, tracesOf } from '../../shared/scrub/traces.ts';
import { replaceDurably } from '../system/disk.ts';
import { ifPresent } from '../system/files.ts';

const fileSchema = z.object({
  format: z.literal(1),
  salt: z.string().check(z.regex(/^[0-9a-f]{32}$/)),
  /** Each value's digest and traces. */
  values: z.array(z.tuple([z.string(), z.array(z.string().check(z.regex(TRACE)))])),
});

/** Throws if the file is there and cannot be read. */
export function readTraces(path: string): z.output<typeof fileSchema> {
  const text = ifPresent(() => readFileSync(path, 'utf8'));
  if (text === undefined) return { format: 1, salt: randomBytes(16).toString('hex'), values: [] };
  try {
    return fileSchema.parse(JSON.parse(text));
  } catch {
    throw new Error(`${path} is damaged. Restore it, or delete it to stop hiding secrets that have left the vault.`);
  }
}

/**
 * Keeps a trace of each secret, so that later cores go on hiding it once it has left the vault. The trace is made while
 * the secret is there, since the vault may be edited with no core running.
 */
export class Retired {
  /** Why the newest traces are not on disk yet. */
  unsaved: string | undefined;
  private readonly path: string;
  private readonly salt: string;
  private readonly traces: Map<string, string[]>;
  private readonly digests = new Map<string, string>();

  /** Throws as `readTraces` does. */
  constructor(path: string) {
    const { salt, values } = readTraces(path);
    // A restore may have left it open to other users.
    if (values.length > 0) chmodSync(path, 0o600);
    this.path = path;
    this.salt = salt;
    this.traces = new Map(values);
  }

  /** To be told the vault's secrets whenever they may have changed. Never throws. */
  remember(secrets: Set<string>): void {
    const { traces } = this;
    const before = traces.size;
    for (const secret of secrets) {
      const digest = this.digestOf(secret);
      const own = traces.get(digest) ?? tracesOf(this.salt, secret);
      if (own.length > 0) traces.set(digest, own);
    }
    if (traces.size > before) this.save();
  }

  /** The traces of all values but these, if there are any. */
  besides(known: string[]): TraceList | undefined {
    const digests = new Set(known.map((secret) => this.digestOf(secret)));
    const words = [...this.traces].flatMap(([digest, own]) => (digests.has(digest) ? [] : own));
    return words.length === 0 ? undefined : { salt: this.salt, text: words.join(' ') };
  }

  /** A full disk must not keep a new secret from being hidden, so a failure only sets `unsaved`. */
  save(): void {
    try {
      replaceDurably(this.path, JSON.stringify({ format: 1, salt: this.salt, values: [...this.traces] }));
      this.unsaved = undefined;
    } catch (error) {
      this.unsaved = `${this.path} cannot be written (${messageOf(error)}). Until it can be, a secret that leaves the vault may be readable after a restart.`;
    }
  }

  private digestOf(secret: string): string {
    const digest = this.digests.get(secret) ?? digestOf(this.salt, secret);
    this.digests.set(secret, digest);
    return digest;
  }
}
