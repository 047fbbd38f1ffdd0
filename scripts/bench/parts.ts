/** The parts of a suite that are to run: the one that `SUITE:PART` names, or else all. */
export function partsToRun<Part>(parts: Record<string, Part>, name: string | undefined): Part[] {
  if (name === undefined) return Object.values(parts);
  const part = parts[name];
  if (part === undefined) throw new Error(`There is no part ${name}. The suite has: ${Object.keys(parts).join(', ')}.`);
  return [part];
}
