import { basename } from 'node:path';
import type { Command } from 'commander';
import type { Status } from '../../../../shared/admin.ts';
import type { ArchiveInfo, ArchiveList } from '../../../../shared/history.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCount } from '../../../../shared/text.ts';
import type { Admin } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption } from '../options.ts';
import { print, printTable, progressOf, report } from '../output.ts';

const POLL_MS = 200;

/** A log reader that has not got to the archive's end would never see the rest. */
function leaveToGo(last: number, { log, readers }: Status): string {
  const behind = readers.filter(({ lagEvents }) => lagEvents > log.seq - last).map(({ name }) => name);
  return behind.length > 0 ? `must stay until it is read by ${behind.join(', ')}` : 'may be taken away';
}

function standing({ last, packedBytes, neededBy, needsRestart }: ArchiveInfo, status: Status): string {
  if (needsRestart) return 'put back: restart the core to read it';
  if (neededBy.length === 0) return packedBytes === undefined ? 'taken away' : leaveToGo(last, status);
  const needed = `needed by ${formatCount(neededBy.length, 'live task')}: ${neededBy.join(', ')}`;
  return packedBytes === undefined ? `PUT IT BACK: taken away, but ${needed}` : needed;
}

function printList({ archives, problem }: ArchiveList, status: Status): void {
  const rows = archives.map((archive) => {
    const { file, bytes, packedBytes } = archive;
    return [
      basename(file),
      formatSize(bytes),
      packedBytes === undefined ? '-' : formatSize(packedBytes),
      standing(archive, status),
    ];
  });
  if (rows.length === 0) print('No archives. Make one with: boxlog archive');
  else printTable([['ARCHIVE', 'UNPACKED', 'PACKED', 'STATE'], ...rows]);
  if (problem) print(`The policy's archiveBytes is reached. ${problem}`);
}

async function closeLog(admin: Admin): Promise<{ archive?: ArchiveInfo }> {
  const show = progressOf('Archiving');
  let isDone = false;
  const poll = async (): Promise<void> => {
    // Whatever fails this also fails the request itself, which reports it.
    const progress = (await admin.get<ArchiveList>('/api/archives').catch(() => undefined))?.progress;
    if (progress && !isDone) show?.(progress.doneBytes, progress.totalBytes);
  };
  const polling = show && setInterval(poll, POLL_MS);
  try {
    return await admin.post('/api/archive');
  } finally {
    isDone = true;
    clearInterval(polling);
    show?.(1, 1);
  }
}

function printClosed({ archive }: { archive?: ArchiveInfo }, status: Status): void {
  if (!archive) {
    print('Nothing was archived, because log.jsonl has no line.');
    return;
  }
  const { first, last, file, bytes, packedBytes = 0 } = archive;
  const sizes = `${formatSize(bytes)} in ${formatSize(packedBytes)}`;
  print(
    `Archived lines ${first} to ${last} as ${file} (${sizes}).`,
    `It ${archive.neededBy.length > 0 ? 'is ' : ''}${standing(archive, status)}.`,
  );
}

export function register(program: Command): void {
  dataCommand(program, 'archive', 'close the log so far as a compressed archive, while tasks run')
    .option('--list', 'only list the archives, and say which may be taken away')
    .action(async (options: JsonOption & { list?: boolean }, command: Command) => {
      const admin = adminOf(command);
      const answer = await (options.list ? admin.get<ArchiveList>('/api/archives') : closeLog(admin));
      const status = await admin.get<Status>('/api/status');
      report(options, answer, () => ('archives' in answer ? printList(answer, status) : printClosed(answer, status)));
    });
}
