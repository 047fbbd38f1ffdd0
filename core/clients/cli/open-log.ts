// For the commands that read the log's files themselves, and so work with no core running.
import { existsSync, statSync } from 'node:fs';
import type { Command } from 'commander';
import type { Status } from '../../../shared/admin.ts';
import type { MissingLines } from '../../../shared/history.ts';
import { LogFile } from '../../log/log-file.ts';
import type { KeptHead } from '../../log/verify.ts';
import { realDisk } from '../../system/disk.ts';
import { adminOf } from './options.ts';
import { print } from './output.ts';

export interface OpenLog {
  path: string;
  file: LogFile;
  /** Where its lines end. On a live box, lines that are not fsynced yet are left out. */
  end: number;
  tornBytes: number;
  /** The last line that the running core wrote, if there is a core. */
  written: KeptHead | undefined;
}

function openFile(path: string, ifMissing: string): LogFile {
  // Before it is opened, since opening a pipe waits for a writer.
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Error(ifMissing);
  if (!found.isFile()) throw new Error(`${path} is not a regular file. Give the path of a log.jsonl.`);
  if (path.endsWith('.gz')) throw new Error(`${path} is an archive. Give the path of the log.jsonl that it goes with.`);
  return LogFile.open(realDisk, path, 'read');
}

export async function openLog(command: Command, given?: string): Promise<OpenLog> {
  const admin = adminOf(command);
  if (given === undefined && admin.url) {
    throw new Error(
      "This command reads the log's files, which BOX_URL does not reach. Run it on the box, without that.",
    );
  }
  const path = given ?? admin.home.log;
  const isLive = given === undefined && existsSync(admin.home.apiSocket) && (await admin.isUp());
  // The core is asked before the file is opened. In the other order, the open file might be archived in between, and
  // lack lines that the core then reports.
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

export const formatHead = ({ seq, hash }: KeptHead): string => `${seq}:${hash}`;

export function printMissing(missing: MissingLines[]): void {
  for (const { first, last, file } of missing) print(`Lines ${first}-${last} are missing: ${file} was taken away.`);
}
