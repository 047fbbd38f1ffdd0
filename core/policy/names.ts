/** Whether a name is one of these, in which `*` stands for any run of characters and `?` for one. */
export function matchesName(name: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => {
    const source = pattern
      .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
      .replace(/\*+/g, '.*')
      .replaceAll('?', '.');
    return new RegExp(`^${source}$`, 's').test(name);
  });
}

/** The same in any letter case. It is for lists that restrict, where a miss would leave something open. */
export function matchesInAnyCase(name: string, patterns: readonly string[]): boolean {
  return matchesName(
    name.toLowerCase(),
    patterns.map((pattern) => pattern.toLowerCase()),
  );
}
