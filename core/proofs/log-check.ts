import type { Gap } from '../log/stored-log.ts';
import { openCheckpoint, ProofFailed, type Trust } from './checkpoint.ts';
import { Frontier, subtreesOfGap } from './frontier.ts';

export interface Verdict {
  ok: boolean;
  message: string;
}

/** `check` gives the sentences that say what holds, or throws ProofFailed. */
export function verdictOf(check: () => string[]): Verdict {
  try {
    return { ok: true, message: check().join(' ') };
  } catch (error) {
    if (error instanceof ProofFailed) return { ok: false, message: error.message };
    throw error;
  }
}

export interface LogCheck {
  /** Takes the log's next lines, or the next archive that was taken away. */
  see(part: Buffer[] | Gap): void;
  result(): Verdict;
}

/** Checks that a log begins with the lines that a checkpoint covers. */
export function checkLogAgainst(signed: string, trust: Trust): LogCheck {
  let checkpoint: ReturnType<typeof openCheckpoint>;
  const opened = verdictOf(() => {
    checkpoint = openCheckpoint(signed, trust);
    return [];
  });
  if (!opened.ok) return { see() {}, result: () => opened };
  const frontier = new Frontier();
  let absent = 0;
  let endsIn: Gap | undefined;

  function see(part: Buffer[] | Gap): void {
    const wanted = checkpoint.size - frontier.size;
    if (wanted === 0 || endsIn) return;
    if (Array.isArray(part)) for (const line of part.slice(0, wanted)) frontier.addLine(line);
    else if (part.last > checkpoint.size) endsIn = part;
    else {
      for (const subtree of subtreesOfGap(part)) frontier.add(subtree);
      absent += part.last - part.first + 1;
    }
  }

  function conclude(): string[] {
    const { size, root, witnessed } = checkpoint;
    if (endsIn) throw new ProofFailed(`The checkpoint ends inside ${endsIn.file}, which was taken away. Put it back.`);
    if (frontier.size < size)
      throw new ProofFailed(`The checkpoint covers ${size} lines, and the log has ${frontier.size}: it was shortened.`);
    if (frontier.root !== root) throw new ProofFailed(`The log's first ${size} lines are not those that were signed.`);
    const except = absent > 0 ? ` Of those, ${absent} were taken away, and only their hashes were checked.` : '';
    return [`The checkpoint holds for the log's first ${size} lines.${except}`, ...witnessed];
  }

  return { see, result: () => verdictOf(conclude) };
}
