// `checkpoint` and `export`, and what `verify` does with them.
import { randomUUID } from 'node:crypto';
import { createWriteStream, existsSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { codeOf } from '../../../../shared/errors.ts';
import { MIB } from '../../../../shared/limits.ts';
import type { SignedCheckpoint, VerifierKey } from '../../../../shared/proofs.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import type { Trust } from '../../../proofs/checkpoint.ts';
import { checkExport, looksLikeExport } from '../../../proofs/export/check.ts';
import { checkLogAgainst, type LogCheck, verdictOf } from '../../../proofs/log-check.ts';
import { parseVerifier } from '../../../proofs/note.ts';
import { realDisk } from '../../../system/disk.ts';
import { queryOf } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption, taskPath } from '../options.ts';
import { print, progressOf, report } from '../output.ts';

export interface ProofOptions extends JsonOption {
  checkpoint?: string;
  key?: string;
  witness?: string[];
}

/** Far more than a checkpoint with every signature that it may have. */
const SMALL_FILE_BYTES = MIB;

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** A checkpoint or a key, less what mail and editors add: a BOM, CRLF, and white space at the ends of lines. */
function readSmallFile(path: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || !(found.isFile() || found.isFIFO())) throw new Error(`There is no file ${path}.`);
  if (found.size > SMALL_FILE_BYTES) throw new Error(`${path} is too large to be a checkpoint or a key.`);
  const text = readFileSync(path, 'utf8');
  if (text.includes('\0')) throw new Error(`${path} is not UTF-8 text. If it is UTF-16, save it as UTF-8.`);
  const lines = text.trim().split(/\r\n?|\n/);
  return lines.map((line) => `${line.trim()}\n`).join('');
}

function trustOf({ key, witness = [] }: ProofOptions): Trust {
  if (key === undefined) throw new Error("Add --key, with what boxlog checkpoint --key printed on the log's box.");
  const textOf = (given: string): string => (existsSync(given) ? readSmallFile(given) : given);
  return {
    log: parseVerifier(textOf(key), 'log', 'The value of --key'),
    witnesses: witness.map((given) => parseVerifier(textOf(given), 'witness', 'The value of --witness')),
  };
}

export function addProofOptions(verify: Command): Command {
  return verify
    .option('--checkpoint <file>', 'also check that the log begins with the lines that this checkpoint covers')
    .option('--key <key>', "the box's verifier key, or a file that holds it; for a checkpoint or an export")
    .option(
      '--witness <key>',
      'require the cosignature of the witness with this key (repeatable)',
      (key, earlier: string[] = []) => [...earlier, key],
    );
}

/** Undefined unless a checkpoint was given. */
export function checkpointCheckOf(options: ProofOptions): LogCheck | undefined {
  if (options.checkpoint === undefined) return undefined;
  return checkLogAgainst(readSmallFile(options.checkpoint), trustOf(options));
}

/** Does all of `verify` for an export. Returns false, having done nothing, if a log is meant. */
export function verifyExportIfAsked(
  path: string | undefined,
  options: ProofOptions & { head?: unknown; remote?: boolean },
): boolean {
  const file = path !== undefined && isFile(path) ? realDisk.open(path, 'read') : undefined;
  if (!file || !looksLikeExport(file)) {
    file?.close();
    if (options.checkpoint !== undefined || (options.key ?? options.witness) === undefined) return false;
    const found =
      path === undefined
        ? 'No export is named'
        : file
          ? `${path} is not an export in UTF-8`
          : `There is no file ${path}`;
    throw new Error(`${found}. Give a file that boxlog export wrote or, for a log, add --checkpoint FILE.`);
  }
  if (options.checkpoint !== undefined || options.head || options.remote)
    throw new Error(`${path} is an export. --checkpoint, --head and --remote are for a log.`);
  const trust = trustOf(options);
  const verdict = verdictOf(() => checkExport(file, trust, progressOf('Verifying')));
  report(options, verdict, ({ ok, message }) => print(ok ? `OK: ${message}` : `FAILED: ${path}: ${message}`));
  if (!verdict.ok) process.exitCode = 1;
  return true;
}

type Witnessed = JsonOption & { witnessed?: boolean };
const queryFor = ({ witnessed }: Witnessed): string => queryOf({ witnessed: witnessed ? 'true' : undefined });

async function checkpoint(
  options: Witnessed & { key?: boolean; newOrigin?: boolean },
  command: Command,
): Promise<void> {
  const admin = adminOf(command);
  if (options.key || options.newOrigin) {
    const answer = options.newOrigin
      ? admin.post<VerifierKey>('/api/checkpoint/origin')
      : admin.get<VerifierKey>('/api/checkpoint/key');
    return report(options, await answer, ({ key }) => print(key));
  }
  const signed = await admin.get<SignedCheckpoint>(`/api/checkpoint${queryFor(options)}`);
  report(options, signed, () => print(...signed.checkpoint.trimEnd().split('\n')));
}

/** The file appears whole or not at all. It replaces an earlier export, and no other file. */
async function exportTask(id: string, target: string, options: Witnessed, command: Command): Promise<void> {
  const path = resolve(target);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (!existsSync(dirname(path))) throw new Error(`There is no folder ${dirname(path)}.`);
  if (existing && !(existing.isFile() && (existing.size === 0 || looksLikeExport(realDisk.open(path, 'read')))))
    throw new Error(`${path} exists, and is not an export. Choose another name.`);
  const answer = await adminOf(command).stream(taskPath(id, `/export${queryFor(options)}`));
  const draft = `${path}.${randomUUID()}.part`;
  try {
    await pipeline(answer, createWriteStream(draft, { mode: 0o600, flags: 'wx', flush: true }));
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    if (codeOf(error) !== 'ECONNRESET') throw error;
    throw new Error("The core broke off the export, so nothing was written. The core's output has the reason.");
  }
  report(options, { file: path, bytes: statSync(path).size }, ({ bytes }) =>
    print(
      `Exported task ${id} to ${path} (${formatSize(bytes)}).`,
      'To check it, run boxlog verify FILE --key KEY, with the key that boxlog checkpoint --key prints.',
    ),
  );
}

export function register(program: Command): void {
  dataCommand(program, 'checkpoint', 'print a signed checkpoint of the whole log, to keep somewhere else')
    .option('--key', 'print the verifier key instead')
    .addOption(new Option('--witnessed', 'print the last one that witnesses cosigned').conflicts(['key', 'newOrigin']))
    .option('--new-origin', 'take a new origin, as after a disk snapshot was rolled back, and print its key')
    .action(checkpoint);

  dataCommand(program, 'export <id> <file>', "write one task's lines and patch, with proof that needs no box")
    .option('--witnessed', 'prove them against the last checkpoint that witnesses cosigned')
    .action(exportTask);
}
