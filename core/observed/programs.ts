import type { Program } from '../../shared/events/observed.ts';
import type { ProgramsRun } from '../files/types.ts';
import type { StoredLog } from '../log/stored-log.ts';

const PATH = /\/[^\s'"`:,;=<>|&()]+/g;
/** A path with blanks or the like in it is all of an argument, or all that follows an option's name. */
const WHOLE_PATH = /^[-\w]*=?((?:\/[^/\n]{1,255})+)$/;
const MOST_NAMED = 100_000;

const pathsIn = (argument: string): string[] => [
  ...(argument.match(PATH) ?? []),
  ...(WHOLE_PATH.exec(argument)?.slice(1) ?? []),
];

/** What a task's `exec` events say. Undefined if some of them may lie in an archive that was taken away. */
export async function programsRun(stored: StoredLog, task: string): Promise<ProgramsRun | undefined> {
  if (stored.gapsOf(task).length > 0) return undefined;
  const [programs, named] = [new Set<string>(), new Set<string>()];
  for await (const page of stored.pages(0, stored.lines, { task, type: 'exec' })) {
    for (const { bytes } of page) {
      const { path, argv = [] }: Program = JSON.parse(bytes.toString());
      programs.add(path);
      if (named.size < MOST_NAMED) for (const word of argv.flatMap(pathsIn)) named.add(word);
    }
  }
  return { programs, named };
}
