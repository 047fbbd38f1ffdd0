// Extended attributes, ACLs among them, and the marks by which an overlay reads its layers.
import * as fs from 'node:fs';
import { codeOf } from '../../shared/errors.ts';
import { KIB } from '../../shared/limits.ts';
import { mknod } from '../system/kernel.ts';
import { declare } from '../system/libc.ts';

/** Values by name. Both are Latin-1 text, with a character for each byte. */
export type Attributes = Record<string, string>;

export const DEFAULT_ACL = 'system.posix_acl_default';
/** These vouch for a file's content, so new content must not get them. */
const OF_CONTENT = ['security.capability', 'security.ima', 'security.evm'];

const list = declare('long flistxattr(int fd, void *names, size_t size)');
const listByName = declare('long llistxattr(const char *path, void *names, size_t size)');
const get = declare('long fgetxattr(int fd, const char *name, void *value, size_t size)');
const getByName = declare('long lgetxattr(const char *path, const char *name, void *value, size_t size)');
const set = declare('int fsetxattr(int fd, const char *name, void *value, size_t size, int flags)');
const setByName = declare('int lsetxattr(const char *path, const char *name, void *value, size_t size, int flags)');
const remove = declare('int fremovexattr(int fd, const char *name)');

/** As large as the kernel lets a list or a value be. */
const answer = Buffer.alloc(64 * KIB);
const answered = (length: number) => answer.toString('latin1', 0, length);

export const terminated = (path: Buffer | string): Buffer =>
  Buffer.concat([typeof path === 'string' ? Buffer.from(path, 'latin1') : path, Buffer.of(0)]);

function namesFrom(call: () => number): string[] {
  try {
    return answered(call()).split('\0').slice(0, -1);
  } catch (error) {
    if (codeOf(error) === 'ENOTSUP') return [];
    throw error;
  }
}

export function attributesOf(fd: number): Attributes {
  const names = namesFrom(() => list(fd, answer, answer.length));
  return Object.fromEntries(names.map((name) => [name, answered(get(fd, terminated(name), answer, answer.length))]));
}

/** Gives the file these attributes, and no ACL that it inherited. */
export function setAttributes(fd: number, attributes: Attributes): void {
  const present = attributesOf(fd);
  for (const name in present) if (name.startsWith('system.posix_acl') && !(name in attributes)) remove(fd, name);
  for (const [name, value] of Object.entries(attributes)) {
    if (present[name] !== value) set(fd, terminated(name), Buffer.from(value, 'latin1'), value.length, 0);
  }
}

export function forNewContent(attributes: Attributes): Attributes {
  return Object.fromEntries(Object.entries(attributes).filter(([name]) => !OF_CONTENT.includes(name)));
}

/** Passes a folder's default ACL on to the box's copy, where its disk has ACLs, so that new files get the same modes. */
export function setDefaultAcl(folder: Buffer, acl: string): void {
  try {
    if (acl) setByName(terminated(folder), DEFAULT_ACL, Buffer.from(acl, 'latin1'), acl.length, 0);
  } catch (error) {
    if (codeOf(error) !== 'ENOTSUP') throw error;
  }
}

type Mark = 'opaque' | 'redirect' | 'metacopy' | 'origin';

/** Only root can read or write marks. */
export function marksOf(path: Buffer): Partial<Record<Mark, string>> {
  const at = terminated(path);
  const names = namesFrom(() => listByName(at, answer, answer.length));
  const marks = names.flatMap((name) => name.match(/^trusted\.overlay\.(opaque|redirect|metacopy)$/)?.[1] ?? []);
  return Object.fromEntries(
    marks.map((name) => [name, answered(getByName(at, `trusted.overlay.${name}`, answer, answer.length))]),
  );
}

export function mark(path: Buffer, name: Mark, value = ''): void {
  setByName(terminated(path), `trusted.overlay.${name}`, Buffer.from(value, 'latin1'), value.length, 0);
}

/** Hides what lower layers have at this path. */
export function markDeleted(path: Buffer): void {
  mknod(terminated(path), fs.constants.S_IFCHR, 0);
}
