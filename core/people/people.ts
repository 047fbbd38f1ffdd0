import { randomBytes } from 'node:crypto';
import * as z from 'zod/mini';
import { Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { type Person, ROLES } from '../../shared/people.ts';
import { numeric } from '../../shared/requests.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { isTaskUid } from '../state/identity.ts';
import type { Journal } from '../state/journal.ts';
import type { PersonRecord } from '../state/people.ts';
import type { Caller } from './caller.ts';

/** The scrubber knows a token by this start and its length. */
const TOKEN_PREFIX = 'boxlog_';
const LONGEST_LIFE_SECONDS = 100 * 365 * 86_400;
/** The log uses these for the box's own admins, and for answers that nobody gave. */
const RESERVED = ['admin', 'root', 'metrics', 'undo'];

export const newPersonSchema = z.strictObject({
  name: z.string().check(z.regex(/^[A-Za-z0-9][\w.@-]{0,63}$/, 'must be up to 64 letters, digits and _ . @ -')),
  roles: z.array(z.enum(ROLES)).check(z.minLength(1)),
  uid: z.optional(numeric(z.int().check(z.minimum(1), z.maximum(2 ** 32 - 2)))),
  expiresSeconds: z.optional(numeric(z.number().check(z.positive(), z.maximum(LONGEST_LIFE_SECONDS)))),
});

const shown = ({ name, roles, uid, expiresAt }: PersonRecord): Person => ({ name, roles, uid, expiresAt });

/** The people whom admins have added. They live in the log, so each change and its record are one write. */
export class People {
  /** Called after someone is removed. */
  readonly listeners = new Set<() => void>();
  private readonly journal: Journal;
  private readonly changing = new Semaphore(1);

  constructor(journal: Journal) {
    this.journal = journal;
  }

  list(): Person[] {
    return [...this.journal.state.people.byName.values()].map(shown);
  }

  /** The token is given out here and never again. */
  add({ name, roles, uid, expiresSeconds }: z.output<typeof newPersonSchema>, caller: Caller) {
    return this.changing.run(async (): Promise<Person & { token: string }> => {
      this.checkFree(name, uid);
      const token = TOKEN_PREFIX + randomBytes(32).toString('hex');
      const expiresAt =
        expiresSeconds === undefined ? undefined : new Date(Date.now() + expiresSeconds * 1000).toISOString();
      const personAdded = { name, roles: [...new Set(roles)], uid, expiresAt, tokenHash: sha256(token) };
      await this.note({ personAdded }, `${name} was added as ${personAdded.roles.join(', ')}.`, caller);
      return { ...shown(personAdded), token };
    });
  }

  remove(name: string, caller: Caller): Promise<Person> {
    return this.changing.run(async () => {
      const person = this.journal.state.people.byName.get(name);
      if (!person) throw new Refusal('not_found', `There is no person ${name}. List them with: boxlog people list`);
      await this.note({ personRemoved: name }, `${name} was removed.`, caller);
      for (const listener of this.listeners) listener();
      return shown(person);
    });
  }

  private async note(data: object, text: string, caller: Caller): Promise<void> {
    await this.journal.write(undefined, ['note', { track: 'settings', data, text, who: caller.who('by') }]);
  }

  private checkFree(name: string, uid: number | undefined): void {
    const { byName, byUid } = this.journal.state.people;
    if (RESERVED.includes(name.toLowerCase()))
      throw new Refusal('bad_request', `The name ${name} is the box's own; choose another.`);
    if (this.journal.scrubberOf(undefined).scrub(name) !== name)
      throw new Refusal('bad_request', 'The name holds a secret; choose another.');
    if (uid !== undefined && (isTaskUid(uid) || uid === process.getuid?.())) {
      throw new Refusal('bad_request', `The uid ${uid} is one that the box runs itself or its tasks under.`);
    }
    const alike = [...byName.keys()].find((other) => other.toLowerCase() === name.toLowerCase());
    if (alike)
      throw new Refusal(
        'conflict',
        `There is already a person ${alike}. For a new token, first run: boxlog people rm ${alike}`,
      );
    const holder = uid === undefined ? undefined : byUid.get(uid);
    if (holder) throw new Refusal('conflict', `The uid ${uid} is already ${holder.name}'s.`);
  }
}
