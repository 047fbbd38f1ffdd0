// The commands that read the log's files themselves, and so work with no core running.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { formatSize } from '../../../../shared/sizes.ts';
import { backUp } from '../../../log/archive/back-up.ts';
import { endsInReturn, hashLine, parseLine } from '../../../log/line.ts';
import { lineEndingAt } from '../../../log/scan.ts';
import type { KeptHead } from '../../../log/verify.ts';
import { formatHead, type OpenLog, openLog, printMissing } from '../open-log.ts';
import { dataCommand, type JsonOption } from '../options.ts';
import { print, progressOf, report } from '../output.ts';
import { verify } from '../verify.ts';
import { addProofOptions } from './proofs.ts';

const LAST_LINE_DAMAGED = "The log's last line is damaged. For the cause, run: boxlog verify";

/** Undefined if the last line is damaged. */
function headOf({ file, end }: OpenLog): KeptHead | undefined {
  const { start } = file;
  if (end <= start.bytes) return { seq: start.seq, hash: start.hash };
  const bytes = lineEndingAt(file.own, end - start.bytes);
  const line = parseLine(0, bytes);
  // A copy whose line ends were converted to CRLF would give a hash that the box's own log never had.
  const isConverted = line?.prev !== undefined && endsInReturn(bytes);
  return line && !isConverted ? { seq: line.seq, hash: hashLine(bytes) } : undefined;
}

function parseHead(text: string): KeptHead {
  const match = /^(\d{1,15}):([0-9a-f]{64})$/.exec(text.trim().toLowerCase());
  if (!match) throw new InvalidArgumentError('Give SEQ:HASH, as boxlog head prints it.');
  return { seq: Number(match[1]), hash: match[2] as string };
}

async function backup(target: string, options: JsonOption, command: Command): Promise<void> {
  const log = await openLog(command);
  const path = resolve(target);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (!existsSync(dirname(path))) throw new Error(`There is no folder ${dirname(path)}.`);
  if (existing && (!existing.isFile() || realpathSync(path) === realpathSync(log.path))) {
    throw new Error(
      `${path} is ${existing.isFile() ? 'the log itself' : 'not a regular file'}. Name a file for the copy.`,
    );
  }
  const { bytes, folders, missing } = await backUp(log.file, log.end, path, progressOf);
  const last = headOf(log);
  report(options, { file: path, bytes, head: last && formatHead(last), folders, missing }, ({ head }) => {
    print(`Copied ${formatSize(bytes)} to ${path}.`, head ? `Head: ${head}` : LAST_LINE_DAMAGED);
    printMissing(missing);
    if (folders.length > 0) print(`What comes before the copy is in ${folders.join(' and ')}. Keep them together.`);
  });
}

export function register(program: Command): void {
  addProofOptions(
    dataCommand(program, 'verify [file]', 'check a log, an archive or an export; exit 1 names the first fault'),
  )
    .option(
      '--head <seq:hash>',
      'also check a head that you kept, which reveals a shortened or rewritten log',
      parseHead,
    )
    .option('--remote', 'also compare with the hashes that the elastic app shipped')
    .option('--allow-missing', 'pass even if archives were taken away')
    .action(verify);

  dataCommand(program, 'head [file]', "print the last line's SEQ:HASH, to keep somewhere else").action(
    async (given: string | undefined, options: JsonOption, command: Command) => {
      const head = headOf(await openLog(command, given));
      if (!head) throw new Error(LAST_LINE_DAMAGED);
      report(options, head, () => print(formatHead(head)));
    },
  );

  dataCommand(program, 'backup <file>', 'write a consistent copy of the log and its archives, live or not').action(
    backup,
  );
}
