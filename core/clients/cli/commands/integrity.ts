// The commands that read the log file itself, and so work with no core running.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import type { MissingLines } from '../../../../shared/history.ts';
import { formatBytes, formatSize } from '../../../../shared/sizes.ts';
import { backUp } from '../../../log/archive/back-up.ts';
import { endsInReturn, hashLine, logId, parseLine, skimLine } from '../../../log/line.ts';
import { LogFile } from '../../../log/log-file.ts';
import { firstLine, lineEndingAt } from '../../../log/scan.ts';
import { type KeptHead, verifyLog } from '../../../log/verify.ts';
import { realDisk } from '../../../system/disk.ts';
import { readVaultValues } from '../../../vault/file.ts';
import { adminOf, dataCommand, type JsonOption, settingsOf } from '../options.ts';
import { print, progressOf, report } from '../output.ts';

interface OpenLog {
  path: string;
  file: LogFile;
  /** Where its lines end. On a live box, lines that are not fsynced yet are left out. */
  end: number;
  tornBytes: number;
  /** The last line that the running core wrote, if there is a core. */
  written: KeptHead | undefined;
}

const LAST_LINE_DAMAGED = "The log's last line is damaged. For the cause, run: boxlog verify";

function openFile(path: string, ifMissing: string): LogFile {
  // Before it is opened, since opening a pipe waits for a writer.
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Error(ifMissing);
  if (!found.isFile()) throw new Error(`${path} is not a regular file. Give the path of a log.jsonl.`);
  if (path.endsWith('.gz')) throw new Error(`${path} is an archive. Give the path of the log.jsonl that it goes with.`);
  return LogFile.open(realDisk, path, 'read');
}

async function openLog(command: Command, given?: string): Promise<OpenLog> {
  const admin = adminOf(command);
  const path = given ?? admin.home.log;
  const isLive = given === undefined && existsSync(admin.home.apiSocket) && (await admin.isUp());
  // Asked first: a file that was opened earlier might be archived, and lack the last of these lines.
  const written = isLive ? (await admin.get<Status>('/api/status')).log : undefined;
  const file = openFile(
    path,
    given ? `There is no file ${path}.` : `There is no log at ${path}. Set BOX_HOME, or run a task first.`,
  );
  const size = Math.min(file.size(), written?.bytes ?? Number.POSITIVE_INFINITY);
  const end = file.endOfLines(size);
  if (given && end === 0 && size > 0)
    throw new Error(`${path} has no complete line. A log has one event on each line.`);
  return { path, file, end, tornBytes: size - end, written };
}

/** Undefined if the last line is damaged. */
function headOf({ file, end }: OpenLog): KeptHead | undefined {
  const { start } = file;
  if (end <= start.bytes) return { seq: start.seq, hash: start.hash };
  const bytes = lineEndingAt(file.own, end - start.bytes);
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
    const last = file.endOfLines();
    let done = 0;
    for (const lines of file.walk(0, last)) {
      if (!Array.isArray(lines)) throw lines.refusal();
      for (const bytes of lines) {
        const seq = skimLine(0, bytes)?.seq;
        if (seq !== undefined) yield { seq, hash: hashLine(bytes) };
        done += bytes.length + 1;
      }
      progress?.(done, last);
    }
  }
  const firstHash = file.archives[0]?.label.firstHash ?? hashLine(firstLine(file.own) as Buffer);
  return compareWithShipped(hashes(), logId(firstHash), (name) => values.get(name));
}

function printMissing(missing: MissingLines[]): void {
  for (const { first, last, file } of missing) print(`Lines ${first}-${last} are missing: ${file} was taken away.`);
}

async function verify(
  given: string | undefined,
  options: JsonOption & { head?: KeptHead; remote?: boolean; allowMissing?: boolean },
  command: Command,
) {
  const log = await openLog(command, given);
  const verdict = await verifyLog(log.file, log.end, { kept: options.head, progress: progressOf('Verifying') });
  const { head, damage, headProblem } = verdict;
  const archiveProblems = verdict.archiveProblems.map(({ message }) => message);
  const missing = verdict.gaps.map(({ first, last, file }) => ({ first, last, file }));
  const missingProblem =
    missing.length > 0 && !options.allowMissing
      ? 'lines are missing, so they were not checked. If that is as it should be, add --allow-missing'
      : undefined;
  const remote = options.remote ? await compareWithRemote(log, command) : undefined;
  const isReplaced = log.written !== undefined && log.written.hash !== head.hash;
  const liveProblem = isReplaced
    ? `it does not end as the running core wrote it (seq ${log.written?.seq}), so it was cut, changed or replaced`
    : undefined;
  const lineProblem = damage.first && log.file.explain(damage.first);
  const problem = archiveProblems[0] ?? lineProblem ?? headProblem ?? liveProblem ?? missingProblem;
  const ok = problem === undefined && remote?.ok !== false;
  const result = {
    ok,
    lines: head.lines,
    head: formatHead(head),
    badLine: damage.first?.line,
    problem,
    headProblem,
    archiveProblems,
    missing,
    tornBytes: log.tornBytes,
    remote,
  };
  report(options, result, () => {
    if (problem) print(`FAILED: ${log.path}: ${problem}.`);
    else print(`OK: ${head.lines} lines, ${formatSize(head.bytes)}, and the chain holds.`, `Head: ${result.head}`);
    for (const other of archiveProblems.length > 0 ? [...archiveProblems.slice(1), lineProblem] : []) {
      if (other) print(`Also, ${other}.`);
    }
    printMissing(missing);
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
  const { bytes, folders, missing } = await backUp(log.file, log.end, path, progressOf('Copying'));
  const last = headOf(log);
  report(options, { file: path, bytes, head: last && formatHead(last), folders, missing }, ({ head }) => {
    print(`Copied ${formatSize(bytes)} to ${path}.`, head ? `Head: ${head}` : LAST_LINE_DAMAGED);
    printMissing(missing);
    if (folders.length > 0) print(`What comes before the copy is in ${folders.join(' and ')}. Keep them together.`);
  });
}

export function register(program: Command): void {
  dataCommand(program, 'verify [file]', "check a log's numbering and chain; exit 1 names the first bad line")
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

  dataCommand(program, 'backup <file>', 'write a consistent copy of the log, live or not').action(backup);
}
