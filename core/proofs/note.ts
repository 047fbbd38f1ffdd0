// Signed notes (c2sp.org/signed-note), and witnesses' cosignatures on them (c2sp.org/tlog-cosignature).
import { createPublicKey, hash, type KeyObject, sign, verify } from 'node:crypto';

/** The byte that begins a key: a log's Ed25519 signatures, or a witness's, which also cover a time. */
const KEY_TYPES = { log: 0x01, witness: 0x04 };
const ID_BYTES = 4;
const TIME_BYTES = 8;
const PUBLIC_KEY_BYTES = 32;
const MAX_SIGNATURES = 100;

export interface Verifier {
  name: string;
  id: Buffer;
  publicKey: KeyObject;
  /** As people pass it on: `<name>+<id>+<type and key>`. */
  text: string;
}

export interface Signature {
  name: string;
  /** The key's id, then the signature itself. */
  bytes: Buffer;
  /** With its newline. */
  line: string;
}

export interface Note {
  /** What is signed. It ends in a newline. */
  text: string;
  signatures: Signature[];
}

function verifierOf(name: string, typeAndKey: Buffer): Verifier {
  const id = hash('sha256', Buffer.concat([Buffer.from(`${name}\n`), typeAndKey]), 'buffer').subarray(0, ID_BYTES);
  const x = typeAndKey.subarray(1).toString('base64url');
  const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
  return { name, id, publicKey, text: `${name}+${id.toString('hex')}+${typeAndKey.toString('base64')}` };
}

/** The verifier of a log's key, private or public, under this name. */
export function verifierFor(name: string, key: KeyObject): Verifier {
  const publicBytes = Buffer.from(key.export({ format: 'jwk' }).x as string, 'base64url');
  return verifierOf(name, Buffer.concat([Buffer.of(KEY_TYPES.log), publicBytes]));
}

/** `subject` is what an error calls the text, which it never quotes: a private key may have been given by mistake. */
export function parseVerifier(text: string, owner: keyof typeof KEY_TYPES, subject: string): Verifier {
  const [, name, id, encoded] = /^([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]+=*)$/i.exec(text.trim()) ?? [];
  if (!name || !id || !encoded) throw new Error(`${subject} is not a verifier key, which has the form NAME+ID+KEY.`);
  const bytes = Buffer.from(encoded, 'base64');
  if (bytes[0] !== KEY_TYPES[owner]) {
    throw new Error(`${subject} is a key of type ${bytes[0]}. A ${owner}'s Ed25519 key has type ${KEY_TYPES[owner]}.`);
  }
  const verifier = bytes.length === 1 + PUBLIC_KEY_BYTES && verifierOf(name, bytes);
  if (verifier && verifier.id.toString('hex') === id.toLowerCase()) return verifier;
  throw new Error(`${subject} does not match its own id, so it was cut or mistyped.`);
}

export function signNote(text: string, { name, id }: Verifier, privateKey: KeyObject): string {
  const signature = Buffer.concat([id, sign(null, Buffer.from(text), privateKey)]);
  return `${text}\n— ${name} ${signature.toString('base64')}\n`;
}

/** Checks only the form. Undefined if it is not that of a signed note. */
export function parseNote(note: string): Note | undefined {
  const blank = note.lastIndexOf('\n\n');
  if (blank === -1 || !note.endsWith('\n') || /[^\n -\u{10ffff}]/u.test(note)) return undefined;
  const lines = note.slice(blank + 2, -1).split('\n');
  if (lines.length > MAX_SIGNATURES) return undefined;
  const signatures: Signature[] = [];
  for (const line of lines) {
    const [, name, encoded = ''] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? [];
    const bytes = Buffer.from(encoded, 'base64');
    if (!name || bytes.toString('base64') !== encoded) return undefined;
    signatures.push({ name, bytes, line: `${line}\n` });
  }
  return { text: note.slice(0, blank + 1), signatures };
}

function claimedBy({ signatures }: Note, { name, id }: Verifier): Signature[] {
  return signatures.filter((each) => each.name === name && id.equals(each.bytes.subarray(0, ID_BYTES)));
}

/** Whether the note has this log's signature, and no false one in its name. Those of other keys are passed over. */
export function isSignedBy(note: Note, log: Verifier): boolean {
  const holds = ({ bytes }: Signature) => verify(null, Buffer.from(note.text), log.publicKey, bytes.subarray(ID_BYTES));
  const claimed = claimedBy(note, log);
  return claimed.length > 0 && claimed.every(holds);
}

/** This witness's cosignature, and when it was made. Undefined if there is none, or a false one in its name. */
export function cosignatureOf(note: Note, witness: Verifier): { line: string; at: Date } | undefined {
  const checked = claimedBy(note, witness).map(({ bytes, line }) => {
    if (bytes.length < ID_BYTES + TIME_BYTES) return undefined;
    const seconds = bytes.readBigUInt64BE(ID_BYTES);
    const at = new Date(Number(seconds) * 1000);
    const message = Buffer.from(`cosignature/v1\ntime ${seconds}\n${note.text}`);
    const holds = verify(null, message, witness.publicKey, bytes.subarray(ID_BYTES + TIME_BYTES));
    return holds && at.getTime() > 0 ? { line, at } : undefined;
  });
  return checked.includes(undefined) ? undefined : checked[0];
}
