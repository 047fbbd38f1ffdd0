// A name in the policy that nothing has is no error, since its app or person may come later. But it is often a typing
// mistake that leaves a tool open, so it is always pointed out.
import type { Journal } from '../state/journal.ts';
import { matchesInAnyCase, matchesName } from './names.ts';
import type { PolicyFields } from './schema.ts';

/** The names that a box has now. */
export type KnownNames = Record<'tools' | 'apps' | 'upstreams' | 'people', string[]>;

/** A sentence for each name in the policy that stands for nothing. */
export function unmatchedNames({ deny, shadow, dailyCents, launchers }: PolicyFields, known: KnownNames): string[] {
  const among =
    (names: string[], matches = matchesName) =>
    (pattern: string) =>
      names.some((name) => matches(name, [pattern]));
  const spenders = new Set([...known.apps, ...known.upstreams, ...known.people].map((name) => name.toLowerCase()));
  const lists: [field: string, given: string[], isKnown: (name: string) => boolean, what: string][] = [
    ['deny', deny, among(known.tools, matchesInAnyCase), 'tool'],
    ['shadow', shadow, among(known.tools, matchesInAnyCase), 'tool'],
    [
      'dailyCents',
      Object.keys(dailyCents),
      (name) => spenders.has(name.toLowerCase()),
      'person, upstream or app with tools',
    ],
    ['launchers.tools', launchers.tools, among(known.tools), 'tool'],
    ['launchers.upstreams', launchers.upstreams, among(known.upstreams), 'upstream'],
  ];
  return lists.flatMap(([field, given, isKnown, what]) =>
    given
      .filter((name) => !isKnown(name))
      .map((name) => `The policy's "${field}" has ${JSON.stringify(name)}, which matches no ${what} of this box.`),
  );
}

interface Parts {
  apps: { list(): { name: string; tools: string[] }[]; upstreamNames(): string[] };
  journal: Journal;
}

export function knownNames({ apps, journal }: Parts): KnownNames {
  const { people, daily } = journal.state;
  // An admin who comes by sudo was never added, and is known only once their tasks have spent.
  const spenders = [...daily.values()].flatMap((ofDay) =>
    [...ofDay.keys()].flatMap((key) => /^person (.*)/.exec(key)?.[1] ?? []),
  );
  return {
    tools: apps.list().flatMap(({ tools }) => tools),
    apps: apps.list().flatMap(({ name, tools }) => (tools.length > 0 ? name : [])),
    upstreams: apps.upstreamNames(),
    people: [...new Set(['admin', 'root', ...people.byName.keys(), ...spenders])],
  };
}
