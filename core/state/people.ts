// The reducer's part for people. They are added and removed by `settings` notes.
import type { Person } from '../../shared/people.ts';

export interface PersonRecord extends Person {
  /** The SHA-256 of their token, which is too long to be found from it. */
  tokenHash: string;
}

/** Three ways to the same records, so that knowing a caller takes one look however many there are. */
export interface PeopleRecord {
  byName: Map<string, PersonRecord>;
  byTokenHash: Map<string, PersonRecord>;
  byUid: Map<number, PersonRecord>;
}

export const noPeople = (): PeopleRecord => ({ byName: new Map(), byTokenHash: new Map(), byUid: new Map() });

function remove({ byName, byTokenHash, byUid }: PeopleRecord, name: string): void {
  const person = byName.get(name);
  if (!person) return;
  byName.delete(name);
  byTokenHash.delete(person.tokenHash);
  if (person.uid !== undefined) byUid.delete(person.uid);
}

export function applyPeopleNote(
  people: PeopleRecord,
  data: { personAdded?: PersonRecord; personRemoved?: string },
): void {
  const { personAdded: added, personRemoved: removed } = data;
  if (typeof removed === 'string') remove(people, removed);
  if (typeof added?.name !== 'string' || !Array.isArray(added.roles)) return;
  remove(people, added.name);
  people.byName.set(added.name, added);
  people.byTokenHash.set(added.tokenHash, added);
  if (added.uid !== undefined) people.byUid.set(added.uid, added);
}
