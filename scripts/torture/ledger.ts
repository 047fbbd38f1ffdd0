import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

/** A home's archives unpacked in order, then its log.jsonl. */
export function wholeLog(home: string): Buffer {
  const folder = join(home, 'archive');
  const names = existsSync(folder) ? readdirSync(folder) : [];
  names.sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
  const archives = names.map((name) => gunzipSync(readFileSync(join(folder, name))));
  return Buffer.concat([...archives, readFileSync(join(home, 'log.jsonl'))]);
}

/**
 * What writers were told, by each event's unique text, and the one rule that a log is then held to. An event that got
 * no answer may stand or not, but never twice. It uses none of the product's code.
 */
export class Ledger {
  readonly acknowledged = new Map<string, number>();
  readonly refused = new Set<string>();

  /** Throws unless the chain verifies, each acknowledged event stands once at its seq, and no refused one stands. */
  judge(log: Buffer): void {
    const standing = new Map<string, number>();
    let prev = '0'.repeat(64);
    for (let start = 0, seq = 1; start < log.length; seq++) {
      const end = log.indexOf('\n', start);
      if (end === -1) throw new Error(`line ${seq} is unfinished`);
      const line = log.subarray(start, end);
      const event = JSON.parse(line.toString());
      if (event.seq !== seq || event.prev !== prev) throw new Error(`the chain breaks at line ${seq}`);
      if (event.type === 'task.step') {
        if (standing.has(event.text)) throw new Error(`the event at line ${seq} stands twice`);
        if (this.refused.has(event.text)) throw new Error(`a refused event stands at line ${seq}`);
        standing.set(event.text, seq);
      }
      prev = createHash('sha256').update(line).digest('hex');
      start = end + 1;
    }
    const lost = [...this.acknowledged].filter(([text, seq]) => standing.get(text) !== seq);
    if (lost.length > 0) {
      throw new Error(
        `${lost.length} of ${this.acknowledged.size} acknowledged events are lost, such as seq ${lost[0]?.[1]}`,
      );
    }
  }
}
