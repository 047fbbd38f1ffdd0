import { json } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { Share, UsageReport } from '../../../../shared/admin.ts';
import type { Task, Usage } from '../../../../shared/events.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { warnOfMissing } from '../history.ts';
import { adminOf, dataCommand, type JsonOption, parseSize, taskPath } from '../options.ts';
import { print, printTable, report } from '../output.ts';

const METER_CELLS = 20;

export interface QuotaRow extends Usage {
  id: string;
  title: string;
}

export function quotaRows(tasks: Task[]): QuotaRow[] {
  return tasks.flatMap(({ id, title, usage }) => (usage ? [{ id, title, ...usage }] : []));
}

export function printQuotas(rows: QuotaRow[]): void {
  if (rows.length === 0) {
    print('No task is live. For one that has ended: boxlog quota ID');
    return;
  }
  printTable([
    ['ID', 'USED', 'TOTAL', '', '', 'TITLE'],
    ...rows.map(({ id, usedBytes, totalBytes, title }) => {
      const share = Math.min(1, usedBytes / totalBytes);
      const meter = '#'.repeat(Math.round(share * METER_CELLS)).padEnd(METER_CELLS, '.');
      return [
        id,
        formatSize(usedBytes),
        formatSize(totalBytes),
        meter,
        `${Math.floor(share * 100)}%`.padStart(4),
        title,
      ];
    }),
  ]);
}

function printShares(heading: string, counted: 'events' | 'calls', shares: Share[]): void {
  if (shares.length === 0) return;
  print('');
  printTable([
    [heading, counted.toUpperCase(), 'SIZE'],
    ...shares.map((share) => [share.name, share[counted], formatSize(share.bytes)]),
  ]);
}

function printReport({ usage, byType, byTool, largest, refused }: UsageReport): void {
  const stored = formatSize(byType.reduce((sum, { bytes }) => sum + bytes, 0));
  const counted =
    usage && ` Since the core started it has used ${formatSize(usage.usedBytes)} of ${formatSize(usage.totalBytes)}.`;
  print(`The task's events take ${stored}.${counted ?? ''}`);
  printShares('TYPE', 'events', byType);
  printShares('TOOL', 'calls', byTool);
  print('');
  printTable([
    ['LARGEST', 'TYPE', 'SIZE'],
    ...largest.map(({ seq, type, bytes }) => [`seq ${seq}`, type, formatSize(bytes)]),
  ]);
  const refusals = Object.entries(refused).map(([code, count]) => `${count} ${code}`);
  print('', `Refused: ${refusals.join(', ') || 'nothing'}`);
}

async function quota(id: string | undefined, options: JsonOption & { set?: number }, command: Command): Promise<void> {
  const admin = adminOf(command);
  if (id === undefined) {
    if (options.set !== undefined) throw new Error('Say which task: boxlog quota ID --set SIZE');
    report(options, quotaRows(await admin.get<Task[]>('/api/tasks?state=live')), printQuotas);
  } else if (options.set === undefined) {
    const answer = warnOfMissing(await admin.stream(taskPath(id, '/usage')));
    report(options, (await json(answer)) as UsageReport, printReport);
  } else {
    const task = await admin.post<Task>(taskPath(id, '/quota'), { totalBytes: options.set });
    report(options, task, () => printQuotas(quotaRows([task])));
  }
}

export function register(program: Command): void {
  dataCommand(program, 'quota [id]', "every live task's use; for one task, where its bytes went")
    .option('--set <size>', "set the task's total, such as 100MB", parseSize)
    .action(quota);
}
