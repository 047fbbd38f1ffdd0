// `npm run bench -- SUITE:PART,PART` runs only those parts of a suite.
let chosen: string[] | undefined;
const offered = new Set<string>();

export function wants(part: string): boolean {
  offered.add(part);
  return chosen?.includes(part) ?? true;
}

export function partsToRun<Part>(parts: Record<string, Part>): Part[] {
  return Object.entries(parts).flatMap(([name, part]) => (wants(name) ? [part] : []));
}

/** Runs a suite with these of its parts, or with all. Throws afterwards if it had no part of such a name. */
export async function withParts(names: string[] | undefined, suite: () => Promise<void>): Promise<void> {
  chosen = names;
  offered.clear();
  await suite();
  const unknown = names?.find((name) => !offered.has(name));
  if (unknown) throw new Error(`There is no part ${unknown}. The suite has: ${[...offered].join(', ') || 'none'}.`);
}
