import type { Share, UsageReport } from '../../shared/admin.ts';
import type { EventOf } from '../../shared/events.ts';
import { skimLine } from '../log/line.ts';
import type { StoredLog } from '../log/stored-log.ts';
import { readMembers } from '../system/json/read-members.ts';

const LARGEST = 5;
const MOST_TOOLS = 50;

function count(shares: Map<string, Share>, name: string, bytes: number): Share {
  const share = shares.get(name) ?? { name, events: 0, bytes: 0 };
  share.events++;
  share.bytes += bytes;
  shares.set(name, share);
  return share;
}

const bySize = (a: { bytes: number }, b: { bytes: number }): number => b.bytes - a.bytes;

export async function measureTask(stored: StoredLog, task: string): Promise<Omit<UsageReport, 'usage' | 'refused'>> {
  const types = new Map<string, Share>();
  const tools = new Map<string, Share>();
  const toolOfKey = new Map<string, string>();
  let largest: UsageReport['largest'] = [];
  for await (const page of stored.pages(0, stored.lines, { task })) {
    for (const { number, bytes: text } of page) {
      const line = skimLine(number, text);
      if (!line) continue;
      const bytes = text.length + 1;
      count(types, line.type, bytes);
      largest.push({ seq: line.seq, type: line.type, bytes });
      if (line.type !== 'tool.call' && line.type !== 'tool.result') continue;
      const { key, tool, reported } = await readMembers<EventOf<'tool.call'>>(text, ['key', 'tool', 'reported']);
      if (tool !== undefined) toolOfKey.set(`${reported} ${key}`, String(tool));
      const name = toolOfKey.get(`${reported} ${key}`);
      const share = count(tools, name ?? '(no call)', bytes);
      // A call that was refused has only a result, which then names the tool.
      share.calls = (share.calls ?? 0) + Number(tool !== undefined || name === undefined);
    }
    largest = largest.sort(bySize).slice(0, LARGEST);
  }
  const byTool = [...tools.values()].sort(bySize).slice(0, MOST_TOOLS);
  return { byType: [...types.values()].sort(bySize), byTool, largest };
}
