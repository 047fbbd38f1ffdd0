import { SECRET_MIN_CHARS } from '../limits.ts';
import { findCommandPasswords } from './commands.ts';
import { ESCAPINGS, MOST_GROWTH, spansInSource, undo, WRAPPING } from './escapes.ts';
import { type Fingerprint, Fingerprints } from './fingerprints.ts';
import { findHeaders, findHeaderValue, findUrlPasswords, LOGIN_CHARS } from './logins.ts';
import { findMakerKeys, findMakerKeysInAnyCase } from './maker-keys.ts';
import { findPrivateKeys, PRIVATE_KEY_CHARS } from './private-keys.ts';
import { findSignIns } from './sign-ins.ts';
import { type Masked, mask, mergeSpans, type Span } from './spans.ts';
import { type TraceList, Traces } from './traces.ts';
import { Values } from './values.ts';

export { CREDENTIAL_MASK, MASK } from './spans.ts';

/** All that a scrubber hides, as plain data that can be sent to a broker or a thread. */
export interface Secrets {
  /** The vault's secrets. */
  values: string[];
  /** The vault's passwords that are hidden only inside a URL. */
  urlPasswords?: string[];
  /** The box's own tokens. */
  fingerprints?: Fingerprint[];
  /** Values that were the vault's secrets before this core started. They are hidden only where credentials are. */
  retired?: TraceList;
  /** The values of a task's `.env` files. If the list is there, even empty, credentials that announce themselves are hidden too. */
  credentials?: string[];
  /** Leaves out the search for passwords in commands. A false match there would break a script that is to be run. */
  leavesCommands?: boolean;
}

const ESCAPE_DEPTH = 2;

/** Hides secrets, in plain and encoded forms. It never matches a mere prefix of a value that it was given. */
export class Scrubber {
  readonly secrets: Secrets;
  /** The most characters that any form of a secret can span; 0 if it hides nothing. */
  readonly longest: number;
  /** The same, leaving out private keys and the credentials that can run to the end of their line. */
  readonly longestValue: number;
  /**
   * The same without credentials. It is for all that is not an event: what is refused, what a tool is run with, a
   * digest, and a service's reply to the task.
   */
  readonly vaultOnly: Scrubber;
  private masks = 0;
  private readonly values: Values;
  private readonly urlPasswords: Set<string>;
  private readonly fingerprints: Fingerprints;
  private readonly retired: Traces | undefined;
  private readonly credentials: Values | undefined;

  /**
   * A list stands for the vault's secrets alone. With `previous`, only the values that it lacks take time to prepare,
   * and it may come to hide those too.
   */
  constructor(given: Secrets | string[], previous?: Scrubber) {
    const secrets = Array.isArray(given) ? { values: given } : given;
    const { values, urlPasswords = [], fingerprints = [], retired, credentials } = secrets;
    const alike = previous?.secrets;
    this.secrets = secrets;
    this.values = (previous?.values.canGrowTo(values) ? previous.values : new Values(false)).growTo(values);
    this.urlPasswords = new Set(urlPasswords);
    this.fingerprints =
      previous && alike?.fingerprints === fingerprints ? previous.fingerprints : new Fingerprints(fingerprints);
    this.retired = retired?.text === alike?.retired?.text ? previous?.retired : retired && new Traces(retired);
    // One task's values must never reach another's scrubber, so these are shared only if they are the same.
    const isSame =
      credentials?.length === alike?.credentials?.length && previous?.credentials?.canGrowTo(credentials ?? []);
    this.credentials = isSame ? previous?.credentials : credentials && new Values(true).growTo(credentials);
    const longestCredential = this.credentials ? Math.max(this.credentials.longest, this.retired?.longest ?? 0) : 0;
    this.longestValue = Math.max(
      Math.max(this.values.longest, this.fingerprints.longest, longestCredential) * MOST_GROWTH,
      urlPasswords.length > 0 || credentials ? LOGIN_CHARS : 0,
    );
    this.longest = Math.max(this.longestValue, credentials ? 2 * PRIVATE_KEY_CHARS : 0);
    this.vaultOnly = credentials ? new Scrubber({ ...secrets, credentials: undefined }, this) : this;
  }

  /** Where secrets stand in `text`: in order, with overlapping ones joined. `isHeader` says that it is an Authorization header's value. */
  spans(text: string, isHeader = false): Span[] {
    if (this.longest === 0 || text.length < SECRET_MIN_CHARS) return [];
    const found = this.search(text, ESCAPE_DEPTH, this.credentials !== undefined);
    if (!isHeader || !this.credentials) return found;
    findHeaderValue(text, 0, found);
    return mergeSpans(found);
  }

  find(text: string): [start: number, end: number][] {
    return this.spans(text).map(([start, end]) => [start, end]);
  }

  /** Whether it holds one of the vault's secrets. A credential is no reason to refuse anything. */
  holdsSecret(text: string): boolean {
    return this.vaultOnly.spans(text).length > 0;
  }

  scrub(text: string, isHeader = false): string {
    const spans = this.spans(text, isHeader);
    return spans.length === 0 ? text : this.count(mask(text, spans));
  }

  /** For a host's name, in which a key stands in lower case. */
  scrubHost(host: string): string {
    const found = this.spans(host);
    this.values.findInHost(host, found);
    if (this.credentials) {
      this.credentials.findInHost(host, found);
      this.retired?.find(host, found, true);
      findMakerKeysInAnyCase(host, found);
    }
    return this.count(mask(host, mergeSpans(found)));
  }

  /** Counts masks that were put in on this scrubber's behalf, and gives their text. */
  count({ text, masks }: Masked): string {
    this.masks += masks;
    return text;
  }

  /** Runs `work`, which must not wait, and says how many masks this scrubber put in for it. */
  counting<T>(work: () => T): { result: T; masks: number } {
    const before = this.masks;
    return { result: work(), masks: this.masks - before };
  }

  /** Scrubs first, since a cut could leave the start of a secret that no longer matches. */
  scrubAndCut(text: string, chars: number): string {
    const clean = this.scrub(text);
    return clean.length <= chars ? clean : `${clean.slice(0, chars - 1)}…`;
  }

  private search(text: string, depth: number, byShape: boolean): Span[] {
    const found: Span[] = [];
    this.values.find(text, found);
    this.fingerprints.find(text, found);
    this.credentials?.find(text, found);
    if (this.credentials) this.retired?.find(text, found);
    if (byShape || this.urlPasswords.size > 0) findUrlPasswords(text, found, this.urlPasswords, byShape);
    if (byShape) {
      findMakerKeys(text, found);
      findPrivateKeys(text, found);
      findHeaders(text, found);
      findSignIns(text, found);
      if (!this.secrets.leavesCommands) findCommandPasswords(text, found);
    }
    if (depth === 0) return mergeSpans(found);
    for (const escaping of ESCAPINGS) {
      const decoded = undo(escaping, text);
      if (decoded.length === text.length) continue;
      // With its line break gone, a key of no fixed length would take the next line with it.
      const inner = this.search(decoded, depth - 1, byShape && escaping !== WRAPPING);
      if (inner.length > 0) for (const span of spansInSource(inner, text, escaping)) found.push(span);
    }
    return mergeSpans(found);
  }
}
