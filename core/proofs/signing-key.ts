import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { Refusal } from '../../shared/errors.ts';
import { replaceDurably } from '../system/disk.ts';

function parseKey(pem: string): KeyObject | undefined {
  try {
    return createPrivateKey(pem);
  } catch {
    return undefined;
  }
}

/** The box's private key, which is made if its file is missing. It stays in the core: no error quotes the file. */
export function loadSigningKey(path: string): KeyObject {
  if (!existsSync(path))
    replaceDurably(path, generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }));
  chmodSync(path, 0o600);
  const key = parseKey(readFileSync(path, 'utf8'));
  if (key?.asymmetricKeyType === 'ed25519') return key;
  throw new Refusal(
    'conflict',
    `${path} is not an Ed25519 private key in PEM form. Restore it, or delete it to get a new key and a new origin.`,
  );
}
