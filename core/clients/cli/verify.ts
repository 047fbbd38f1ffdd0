import type { Command } from 'commander';
import { formatBytes, formatSize } from '../../../shared/sizes.ts';
import { hashLine, logId, skimLine } from '../../log/line.ts';
import { firstLine } from '../../log/scan.ts';
import { type KeptHead, verifyArchive, verifyLog } from '../../log/verify.ts';
import { readVaultValues } from '../../vault/file.ts';
import { checkpointCheckOf, type ProofOptions, verifyExportIfAsked } from './commands/proofs.ts';
import { formatHead, type OpenLog, openLog, printMissing } from './open-log.ts';
import { settingsOf } from './options.ts';
import { print, progressOf, report } from './output.ts';

interface Options extends ProofOptions {
  head?: KeptHead;
  remote?: boolean;
  allowMissing?: boolean;
}

async function compareWithRemote({ file, end }: OpenLog, command: Command): Promise<{ ok: boolean; message: string }> {
  if (end === 0) return { ok: false, message: 'The log is empty, so there is nothing to compare.' };
  const { compareWithShipped } = await import('../../apps/elastic/remote.ts');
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

function verifyOneArchive(path: string, options: Options): void {
  if (options.head || options.remote || options.checkpoint !== undefined)
    throw new Error(`${path} is an archive. --checkpoint, --head and --remote are for a whole log.`);
  const { start, end } = verifyArchive(path, progressOf('Verifying'));
  const result = { ok: true, first: start.lines + 1, last: end.lines, after: formatHead(start), head: formatHead(end) };
  report(options, result, ({ first, last, after, head }) =>
    print(`OK: lines ${first}-${last}, and the chain holds within them.`, `After: ${after}`, `Head: ${head}`),
  );
}

export async function verify(given: string | undefined, options: Options, command: Command) {
  if (given?.endsWith('.gz')) return verifyOneArchive(given, options);
  if (verifyExportIfAsked(given, options)) return;
  const check = checkpointCheckOf(options);
  const log = await openLog(command, given);
  const verdict = await verifyLog(log.file, log.end, {
    kept: options.head,
    progress: progressOf('Verifying'),
    see: check?.see,
  });
  const { head, damage, headProblem } = verdict;
  const archiveProblems = verdict.archiveProblems.map(({ message }) => message);
  const missing = verdict.gaps.map(({ first, last, file }) => ({ first, last, file }));
  const missingProblem =
    missing.length > 0 && !options.allowMissing
      ? 'lines are missing, so they were not checked. If that is as it should be, add --allow-missing'
      : undefined;
  const remote = options.remote ? await compareWithRemote(log, command) : undefined;
  const checkpoint = check?.result();
  const isReplaced = log.written !== undefined && log.written.hash !== head.hash;
  const liveProblem = isReplaced
    ? `it does not end as the running core wrote it (seq ${log.written?.seq}), so it was cut, changed or replaced`
    : undefined;
  const lineProblem = damage.first && log.file.explain(damage.first);
  const problem = archiveProblems[0] ?? lineProblem ?? headProblem ?? liveProblem ?? missingProblem;
  const ok = problem === undefined && remote?.ok !== false && checkpoint?.ok !== false;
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
    checkpoint,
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
    // A log with accepted damage always fails, so the result for the kept head is printed on a line of its own.
    if (damage.first && options.head) print(headProblem ? `Also, ${headProblem}.` : 'The kept head is in the log.');
    if (!problem && head.lines > 0 && !head.chained)
      print('No line has a prev yet, so only the numbering was checked.');
    if (log.tornBytes > 0)
      print(
        `After the last line stand ${formatBytes(log.tornBytes)} of an unfinished one, which the next start sets aside.`,
      );
    for (const other of [remote, checkpoint]) if (other) print(`${other.ok ? 'OK' : 'FAILED'}: ${other.message}`);
  });
  if (!ok) process.exitCode = 1;
}
