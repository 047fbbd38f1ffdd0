// Node parses every certificate authority as it starts if NODE_EXTRA_CA_CERTS is set, which takes longer than all the
// rest of a broker's start. So the core names that file in another variable, and it is read when TLS is first needed.
import { openSync, readFileSync, statSync } from 'node:fs';
import type { SecureContext } from 'node:tls';

let extraFile: number | undefined;
let trusted: SecureContext | undefined;

/** Call this while the broker is still root, since only root may be able to read the file. */
export function openExtraAuthorities(path: string | undefined): void {
  try {
    if (path && statSync(path).isFile()) extraFile = openSync(path, 'r');
  } catch {
    // Node goes on without such a file too, and has printed a warning as the core started.
  }
}

/** Trusts Node's own authorities, and those of the extra file. */
export function trustedContext(): SecureContext {
  if (trusted) return trusted;
  const made = process.getBuiltinModule('node:tls').createSecureContext();
  // The option `ca` would take the place of Node's own, which may be the system's and cannot be listed in Node 20.
  if (extraFile !== undefined) made.context.addCACert(readFileSync(extraFile));
  trusted = made;
  return trusted;
}
