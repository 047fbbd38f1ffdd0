// Reading JSON whose shape nobody has vouched for.

export type Members = Record<string, unknown>;

/** The names that an SDK's type gives, with nothing assumed of the values. The compiler so checks each name. */
export type Loose<T> = { [Name in keyof NonNullable<T>]?: unknown };

export function isMembers(value: unknown): value is Members {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function membersOf<T = Members>(value: unknown): Loose<T> {
  return isMembers(value) ? value : {};
}

/** Google takes a single value where a list belongs. */
export function listOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value === undefined || value === null ? [] : [value];
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

const FOLDED_NAMES = 2000;
const FOLDED_NAME_CHARS = 64;
const foldedNames = new Map<string, string>();

/**
 * One spelling for all that some server takes for the same name: Google reads both `fileUri` and `file_uri`, and a
 * server written in Go ignores case, down to reading the long s as an s.
 */
export function fold(name: string): string {
  let folded = foldedNames.get(name);
  if (folded === undefined) {
    folded = name
      .toUpperCase()
      .toLowerCase()
      .replace(/[\s_-]/g, '');
    if (foldedNames.size < FOLDED_NAMES && name.length <= FOLDED_NAME_CHARS) foldedNames.set(name, folded);
  }
  return folded;
}
