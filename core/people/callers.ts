import { userInfo } from 'node:os';
import { Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Journal } from '../state/journal.ts';
import type { PersonRecord } from '../state/people.ts';
import type { BearerTokens } from '../vault/tokens.ts';
import { Caller, type Grant } from './caller.ts';
import type { People } from './people.ts';
import { readSignIn, SIGN_IN_PREFIX } from './sign-ins.ts';

/** The holder of metrics.token, who has no role. */
export const SCRAPER = new Caller({ name: 'metrics', roles: [], grant: {} });

const LOOK_EVERY_MS = 1000;

const boxAdmin = (name: string, grant: Grant = {}): Caller => new Caller({ name, roles: ['admin'], grant });
const unauthorized = (message: string): Refusal => new Refusal('unauthorized', message);
const hasExpired = ({ expiresAtMs }: Grant): boolean => expiresAtMs !== undefined && Date.now() >= expiresAtMs;

function ownUserName(): string {
  try {
    return userInfo().username;
  } catch {
    // A uid need not have a name, as in a container.
    return `uid ${process.getuid?.()}`;
  }
}

/** Says who a token or a uid stands for, and ends what a caller has open once that no longer holds. */
export class Callers {
  /** The core's own user, who is the only one that can open api.sock. */
  readonly owner = boxAdmin(ownUserName());
  private readonly journal: Journal;
  private readonly adminToken: string;
  /** By the hash of the token, so that the time which a lookup takes tells nothing about the token. */
  private readonly fixed: Map<string, Caller>;
  private readonly open = new Set<{ grant: Grant; end(): void }>();

  constructor(journal: Journal, people: People, tokens: BearerTokens) {
    this.journal = journal;
    this.adminToken = tokens.admin;
    this.fixed = new Map([
      [sha256(tokens.metrics), SCRAPER],
      [sha256(tokens.admin), boxAdmin('admin')],
    ]);
    // This waits a turn, so that an admin who removes themselves gets the answer before their requests are ended.
    people.listeners.add(() => setImmediate(() => this.endLapsed()));
    setInterval(() => this.endLapsed(), LOOK_EVERY_MS).unref();
  }

  /** Throws a 401 that says what is wrong with the token. */
  ofToken(token: string): Caller {
    if (token.startsWith(SIGN_IN_PREFIX)) return this.ofSignIn(token);
    const tokenHash = sha256(token);
    const person = this.journal.state.people.byTokenHash.get(tokenHash);
    const caller = person ? this.ofPerson(person) : this.fixed.get(tokenHash);
    if (caller) return caller;
    throw unauthorized(
      'The box does not know this token: it is mistyped, or was removed. An admin makes one with: boxlog people add',
    );
  }

  /** Throws a 401 unless this user of the machine is a person, root, or the core's own. */
  ofUid(uid: number): Caller {
    if (uid === process.getuid?.()) return this.owner;
    if (uid === 0) return boxAdmin('root');
    const person = this.journal.state.people.byUid.get(uid);
    if (person) return this.ofPerson(person);
    throw unauthorized(
      `The box knows no person with uid ${uid}. Use sudo, or have an admin run: boxlog people add NAME --role ROLE --uid ${uid}`,
    );
  }

  /** Calls `end` if the caller is removed or expires, until what this returns is called. */
  whileValid({ grant }: Caller, end: () => void): (() => void) | undefined {
    if (grant.tokenHash === undefined && grant.expiresAtMs === undefined) return undefined;
    const entry = { grant, end };
    this.open.add(entry);
    return () => this.open.delete(entry);
  }

  isValid(grant: Grant): boolean {
    const isKnown = grant.tokenHash === undefined || this.journal.state.people.byTokenHash.has(grant.tokenHash);
    return isKnown && !hasExpired(grant);
  }

  private ofPerson({ name, roles, uid, tokenHash, expiresAt }: PersonRecord, signedInUntilMs?: number): Caller {
    const grant = {
      tokenHash,
      expiresAtMs: signedInUntilMs ?? (expiresAt === undefined ? undefined : Date.parse(expiresAt)),
    };
    if (hasExpired(grant))
      throw unauthorized(`The rights of ${name} expired at ${expiresAt}. An admin can remove and add them again.`);
    return new Caller({ name, roles, uid, grant });
  }

  private ofSignIn(token: string): Caller {
    const signIn = readSignIn(token, this.adminToken);
    if (!signIn || !this.isValid(signIn))
      throw unauthorized('This sign-in has ended. Get a new link with: boxlog open');
    const { name, tokenHash, expiresAtMs } = signIn;
    if (tokenHash === undefined) return boxAdmin(name, { expiresAtMs });
    return this.ofPerson(this.journal.state.people.byTokenHash.get(tokenHash) as PersonRecord, expiresAtMs);
  }

  private endLapsed(): void {
    for (const entry of this.open) {
      if (this.isValid(entry.grant)) continue;
      this.open.delete(entry);
      entry.end();
    }
  }
}
