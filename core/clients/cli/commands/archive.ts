import { basename } from 'node:path';
import type { Command } from 'commander';
import type { ArchiveInfo, ArchiveList } from '../../../../shared/history.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCount } from '../../../../shared/text.ts';
import type { Admin } from '../../admin.ts';
import { adminOf, dataCommand, type JsonOption } from '../options.ts';
import { print, printTable, progressOf, report } from '../output.ts';

const POLL_MS = 200;

function standing({ packedBytes, neededBy, unreadBy, needsRestart }: ArchiveInfo): string {
  if (needsRestart) return 'put back: restart the core to read it';
  const needed = `needed by ${formatCount(neededBy.length, 'live task')}: ${neededBy.join(', ')}`;
  if (packedBytes === undefined) return neededBy.length > 0 ? `PUT IT BACK: taken away, but ${needed}` : 'taken away';
  if (neededBy.length > 0) return needed;
  return unreadBy.length > 0 ? `must stay until it is read by ${unreadBy.join(', ')}` : 'may be taken away';
}

function printList({ archives, problem }: ArchiveList): void {
  const rows = archives.map((archive) => {
    const { file, bytes, packedBytes } = archive;
    return [
      basename(file),
      formatSize(bytes),
      packedBytes === undefined ? '-' : formatSize(packedBytes),
      standing(archive),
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

function printClosed({ archive }: { archive?: ArchiveInfo }): void {
  if (!archive) {
    print('Nothing was archived, because log.jsonl has no line.');
    return;
  }
  const { first, last, file, bytes, packedBytes = 0 } = archive;
  const sizes = `${formatSize(bytes)} in ${formatSize(packedBytes)}`;
  print(
    `Archived lines ${first} to ${last} as ${file} (${sizes}).`,
    `It ${archive.neededBy.length > 0 ? 'is ' : ''}${standing(archive)}.`,
  );
}

export function register(program: Command): void {
  dataCommand(program, 'archive', 'close the log so far as a compressed archive, while tasks run')
    .option('--list', 'only list the archives, and say which may be taken away')
    .action(async (options: JsonOption & { list?: boolean }, command: Command) => {
      const admin = adminOf(command);
      const answer = await (options.list ? admin.get<ArchiveList>('/api/archives') : closeLog(admin));
      report(options, answer, () => ('archives' in answer ? printList(answer) : printClosed(answer)));
    });
}
