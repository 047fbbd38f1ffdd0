import type { Vault, VaultChange } from '../vault/vault.ts';
import type { Journal, NewEvent } from './journal.ts';

/**
 * Logs the names that changed. The vault already hides the new values, so once this resolves, no line that comes
 * after these notes, or after the caller's answer, holds one.
 */
export async function noteVaultChanges({ journal, vault }: { journal: Journal; vault: Vault }, changes: VaultChange[]) {
  const notes = changes.map((change): NewEvent => {
    const data = Object.fromEntries(Object.entries(change).map(([verb, name]) => [verb, vault.scrubber.scrub(name)]));
    return ['note', { track: 'vault', data }];
  });
  // What was scrubbed before the change goes first.
  await journal.settled();
  await journal.retryUntilWritten(() => journal.write(undefined, ...notes));
}
