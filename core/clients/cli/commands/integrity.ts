// The commands that read the log file itself, and so work with no core running.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import { FIRST_PREV } from '../../../../shared/line.ts';
import { formatBytes, formatSize } from '../../../../shared/sizes.ts';
import { copyLog, isContinuedBy } from '../../../log/backup.ts';
import { endsInReturn, hashLine, logId, parseLine, skimLine } from '../../../log/line.ts';
import { endOfLastLine, lineEndingAt, scanLines } from '../../../log/scan.ts';
import { type KeptHead, verifyLog } from '../../../log/verify.ts';
import { type DiskFile, realDisk } from '../../../system/disk.ts';
import { readVaultValues } from '../../../vault/file.ts';
import { adminOf, dataCommand, type JsonOption, settingsOf } from '../options.ts';
import { print, progressOf, report } from '../output.ts';

interface OpenLog {
  path: string;
  file: DiskFile;
  /** Where its lines end. On a live box, lines that are not fsynced yet are left out. */
  end: number;
  tornBytes: number;
  /** The last line that the running core wrote, if there is a core. */
  written: KeptHead | undefined;
}

const LAST_LINE_DAMAGED = "The log's last line is damaged. For the cause, run: boxlog verify";

function openFile(path: string, ifMissing: string): DiskFile {
  // Before it is opened, since opening a pipe waits for a writer.
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Error(ifMissing);
  if (!found.isFile()) throw new Error(`${path} is not a regular file. Give the path of a log.jsonl.`);
  return realDisk.open(path, 'read');
}

async function openLog(command: Command, given?: string): Promise<OpenLog> {
  const admin = adminOf(command);
  const path = given ?? admin.home.log;
  const file = openFile(
    path,
    given ? `There is no file ${path}.` : `There is no log at ${path}. Set BOX_HOME, or run a task first.`,
  );
  const isLive = given === undefined && existsSync(admin.home.apiSocket) && (await admin.isUp());
  const written = isLive ? (await admin.get<Status>('/api/status')).log : undefined;
  const size = Math.min(file.size(), written?.bytes ?? Number.POSITIVE_INFINITY);
  const end = endOfLastLine(file, size);
  if (given && end === 0 && size > 0)
    throw new Error(`${path} has no complete line. A log has one event on each line.`);
  return { path, file, end, tornBytes: size - end, written };
}

/** Undefined if the last line is damaged. */
function headOf({ file, end }: OpenLog): KeptHead | undefined {
  if (end === 0) return { seq: 0, hash: FIRST_PREV };
  const bytes = lineEndingAt(file, end);
  const line = parseLine(0, bytes);
  // With CRLF, the hash would be one that the box's own log never had.
  const isConverted = line?.prev !== undefined && endsInReturn(bytes);
  return line && !isConverted ? { seq: line.seq, hash: hashLine(bytes) } : undefined;
}

const formatHead = ({ seq, hash }: KeptHead): string => `${seq}:${hash}`;

function parseHead(text: string): KeptHead {
  const match = /^(\d{1,15}):([0-9a-f]{64})$/.exec(text.trim().toLowerCase());
  if (!match) throw new InvalidArgumentError('Give SEQ:HASH, as boxlog head prints it.');
  return { seq: Number(match[1]), hash: match[2] as string };
}

async function compareWithRemote({ file, end }: OpenLog, command: Command): Promise<{ ok: boolean; message: string }> {
  if (end === 0) return { ok: false, message: 'The log is empty, so there is nothing to compare.' };
  const { compareWithShipped } = await import('../../../apps/elastic/remote.ts');
  const values = readVaultValues(settingsOf(command).vaultFile);
  const progress = progressOf('Comparing');
  // The end is found only once the cluster has been asked, or a live log would seem shorter than what was shipped.
  async function* hashes() {
    const last = endOfLastLine(file, file.size());
    let done = 0;
    for (const lines of scanLines(file, 0, last)) {
      for (const bytes of lines) {
        const seq = skimLine(0, bytes)?.seq;
        if (seq !== undefined) yield { seq, hash: hashLine(bytes) };
        done += bytes.length + 1;
      }
      progress?.(done, last);
    }
  }
  const [[first] = []] = scanLines(file, 0, end);
  return compareWithShipped(hashes(), logId(hashLine(first as Buffer)), (name) => values.get(name));
}

async function verify(
  given: string | undefined,
  options: JsonOption & { head?: KeptHead; remote?: boolean },
  command: Command,
) {
  const log = await openLog(command, given);
  const { head, damage, headProblem } = await verifyLog(log.file, log.end, options.head, progressOf('Verifying'));
  const remote = options.remote ? await compareWithRemote(log, command) : undefined;
  const isReplaced = log.written !== undefined && log.written.hash !== head.hash;
  const liveProblem = isReplaced
    ? `it does not end as the running core wrote it (seq ${log.written?.seq}), so it was cut, changed or replaced`
    : undefined;
  const problem = damage.first?.message ?? headProblem ?? liveProblem;
  const ok = problem === undefined && remote?.ok !== false;
  const result = {
    ok,
    lines: head.lines,
    head: formatHead(head),
    badLine: damage.first?.line,
    problem,
    headProblem,
    tornBytes: log.tornBytes,
    remote,
  };
  report(options, result, () => {
    if (problem) print(`FAILED: ${log.path}: ${problem}.`);
    else print(`OK: ${head.lines} lines, ${formatSize(head.bytes)}, and the chain holds.`, `Head: ${result.head}`);
    if (damage.count > 0 && !damage.unaccepted) print('An admin has accepted this damage; a security note records it.');
    if (damage.unaccepted && damage.unaccepted !== damage.first)
      print(`Not yet accepted: ${damage.unaccepted.message}.`);
    // Accepted damage fails every check from then on, and must not hide what the kept head shows.
    if (damage.first && options.head) print(headProblem ? `Also, ${headProblem}.` : 'The kept head is in the log.');
    if (!problem && head.lines > 0 && !head.chained)
      print('No line has a prev yet, so only the numbering was checked.');
    if (log.tornBytes > 0)
      print(
        `After the last line stand ${formatBytes(log.tornBytes)} of an unfinished one, which the next start sets aside.`,
      );
    if (remote) print(`${remote.ok ? 'OK' : 'FAILED'}: ${remote.message}`);
  });
  if (!ok) process.exitCode = 1;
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
  // An older backup may be replaced only by one that holds all of it, or a rewritten log would erase the evidence.
  if (existing && existing.size > 0 && !isContinuedBy(realDisk.open(path, 'read'), log.file, log.end)) {
    throw new Error(`${path} exists, and is not an earlier copy of this log. Choose another name.`);
  }
  await copyLog(log.file, log.end, path, progressOf('Copying'));
  const last = headOf(log);
  report(options, { file: path, bytes: log.end, head: last && formatHead(last) }, ({ head }) =>
    print(`Copied ${formatSize(log.end)} to ${path}.`, head ? `Head: ${head}` : LAST_LINE_DAMAGED),
  );
}

export function register(program: Command): void {
  dataCommand(program, 'verify [file]', "check a log's numbering and chain; exit 1 names the first bad line")
    .option(
      '--head <seq:hash>',
      'also check a head that you kept, which reveals a shortened or rewritten log',
      parseHead,
    )
    .option('--remote', 'also compare with the hashes that the elastic app shipped')
    .action(verify);

  dataCommand(program, 'head [file]', "print the last line's SEQ:HASH, to keep somewhere else").action(
    async (given: string | undefined, options: JsonOption, command: Command) => {
      const head = headOf(await openLog(command, given));
      if (!head) throw new Error(LAST_LINE_DAMAGED);
      report(options, head, () => print(formatHead(head)));
    },
  );

  dataCommand(program, 'backup <file>', 'write a consistent copy of the log, live or not').action(backup);
}
