import { Refusal } from '../../../shared/errors.ts';
import type { SignedCheckpoint } from '../../../shared/proofs.ts';
import type { StoredLine, StoredLog } from '../../log/stored-log.ts';
import type { Proofs } from '../index.ts';
import { type Hash, inclusionRanges, leafOfLine, type Range } from '../merkle.ts';
import { lastWitnessed } from '../witnessed.ts';
import { jsonStringOf } from './exact-text.ts';
import { EXPORT_FORMAT, Statement } from './statement.ts';

export interface ExportRequest {
  task: string;
  /** Undefined if the task's files are gone. */
  patch(): AsyncIterable<Buffer> | undefined;
  /** Prove the lines against the last checkpoint that a witness cosigned, and not against a new one. */
  witnessed: boolean;
}

function refuseIfMissing(task: string, log: StoredLog): void {
  const files = log.gapsOf(task).map(({ file }) => file);
  if (files.length > 0)
    throw new Refusal(
      'not_found',
      `Lines of task ${task} were taken away. To export it, put back ${files.join(', ')}.`,
    );
}

/** Adds each line's number to `numbers`. */
async function* linesOf(proofs: Proofs, pages: AsyncIterable<StoredLine[]>, statement: Statement, numbers: number[]) {
  for await (const page of pages) {
    for (const { number, seq, bytes } of page) {
      const [leaf] = await proofs.withTree((tree) => tree.rootsOf([[number - 1, number]]));
      if (leaf !== leafOfLine(bytes))
        throw new Error(`Line ${number} has changed since it was logged. Run: boxlog verify`);
      yield statement.lines === 0 ? '\n"' : ',\n"';
      yield* jsonStringOf([bytes]);
      yield '"';
      statement.addSeq(seq);
      numbers.push(number);
    }
  }
}

async function* proofsOf(proofs: Proofs, numbers: number[], size: number) {
  let before: Range[] = [];
  let hashes: Hash[] = [];
  for (const [at, number] of numbers.entries()) {
    const index = number - 1;
    const ranges = inclusionRanges(index, size);
    // The proofs of two lines end alike, from where their paths to the root meet.
    let shared = 0;
    while (shared < before.length && ranges.at(-1 - shared)?.[0] === before.at(-1 - shared)?.[0]) shared++;
    const own = await proofs.withTree((tree) => tree.rootsOf(ranges.slice(0, ranges.length - shared)));
    hashes = [...own, ...hashes.slice(hashes.length - shared)];
    before = ranges;
    yield `${at === 0 ? '' : ','}\n${JSON.stringify({ index, hashes })}`;
  }
}

async function* patchOf(patch: AsyncIterable<Buffer>, statement: Statement) {
  for await (const part of patch) {
    statement.addPatch(part);
    yield part;
  }
}

/**
 * A task's lines that are on disk at this call, their proofs and its patch, as the pieces of one JSON text. What can be
 * known to stand in the way is refused before the first piece. It holds one number for each line, and no more.
 */
export async function exportTask(
  proofs: Proofs,
  log: StoredLog,
  request: ExportRequest,
): Promise<AsyncIterable<string>> {
  const { task } = request;
  const [last, count] = [log.lines, log.countOf(task)];
  refuseIfMissing(task, log);
  const signed: SignedCheckpoint = await proofs.withSigner((signer) =>
    request.witnessed ? lastWitnessed(log, signer) : signer.checkpoint(last),
  );
  const end = (await log.startOfLast(1, last + 1, { task })) + 1;
  if (end > signed.size) {
    const why = `The witnesses have cosigned ${signed.size} lines, and the task goes on to line ${end}.`;
    throw new Refusal('conflict', `${why} Try again after their next turn.`);
  }
  const patch = request.patch();

  async function* pieces() {
    const statement = new Statement();
    const numbers: number[] = [];
    yield `{"format":"${EXPORT_FORMAT}",\n"task":${JSON.stringify(task)},\n`;
    yield `"checkpoint":${JSON.stringify(signed.checkpoint)},\n"lines":[`;
    yield* linesOf(proofs, log.pages(0, end, { task }), statement, numbers);
    if (statement.lines !== count)
      throw new Error(`Only ${statement.lines} of the task's ${count} lines could be read.`);
    yield '\n],\n"proofs":[';
    yield* proofsOf(proofs, numbers, signed.size);
    yield `\n],\n"patch":${patch ? '"' : 'null'}`;
    if (patch) yield* jsonStringOf(patchOf(patch, statement));
    const text = statement.text(task, signed, patch !== undefined);
    const note = await proofs.withSigner((signer) => signer.sign(signed.origin, text));
    yield `${patch ? '"' : ''},\n"statement":${JSON.stringify(note)}}\n`;
  }
  return pieces();
}
