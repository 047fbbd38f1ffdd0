import type { Vault, VaultChange } from '../vault/vault.ts';
import type { Journal, NewEvent } from './journal.ts';

/**
 * Logs the names that changed. The vault already hides the new values, so once this resolves, no line that comes
 * after these notes, or after the caller's answer, holds one.
 */
export async function noteVaultChanges(
  { journal, vault }: { journal: Journal; vault: Vault },
  changes: VaultChange[],
  asked?: { name: string; who: object },
) {
  const notes = changes.map((change): NewEvent => {
    const data = Object.fromEntries(Object.entries(change).map(([verb, name]) => [verb, vault.scrubber.scrub(name)]));
    // The other changes are those of an edit of the file, whose author is not known.
    const isAsked = asked && Object.values(change)[0] === asked.name;
    return ['note', { track: 'vault', data, ...(isAsked && { who: asked.who }) }];
  });
  // Lines that were scrubbed before the change may hold a new value, so they must be logged before the notes.
  await journal.settled();
  await journal.retryUntilWritten(() => journal.write(undefined, ...notes));
}
