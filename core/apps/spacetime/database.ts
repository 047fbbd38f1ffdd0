import { hostname } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { addressOf, required, type Service, send } from '../http.ts';
import { cutBetweenWords, oneLine } from '../one-line.ts';
import type { ReaderBox } from '../types.ts';
import type { Row } from './rows.ts';

export const SETTINGS = ['SPACETIME_URL', 'SPACETIME_DATABASE'];
export const TOKEN = 'SPACETIME_TOKEN';

/** The server takes a body of 2 MiB, and a character is at most three bytes. */
const CALL_CHARS = 256 * 1024;
const REASON_CHARS = 300;
/** The status with which the server passes on a reducer's own error. */
const REDUCER_FAILED = 530;

const HINTS: Record<number, string> = {
  401: ` Check ${TOKEN}.`,
  404: ' Check SPACETIME_URL and SPACETIME_DATABASE, and that deploy/spacetime is published there.',
};

/** A SpacetimeDB database that runs the module in deploy/spacetime. */
export class Database {
  private readonly service: Service;
  private readonly boxId: string;

  constructor(box: ReaderBox) {
    const name = box.setting('SPACETIME_DATABASE')?.trim() || 'boxlog';
    this.boxId = box.id;
    this.service = {
      name: 'SpacetimeDB',
      url: `${addressOf(box.setting, 'SPACETIME_URL')}/v1/database/${encodeURIComponent(name)}`,
      authorization: `Bearer ${required(box.secret, TOKEN)}`,
      signal: box.signal,
    };
  }

  /**
   * Stores rows that build on the events up to `after`, and with the last of them records `seq` as reached. Resolves to
   * false if the database lacks those events.
   */
  async store(rows: Iterable<Row>, after: number, seq: number): Promise<boolean> {
    let part: Row[] = [];
    let chars = 0;
    for (const row of rows) {
      part.push(row);
      chars += JSON.stringify(row).length;
      // Each row was read from the log, so tasks' steps go first before the next.
      await nextTurn();
      if (chars < CALL_CHARS) continue;
      if (!(await this.call(part, after, after))) return false;
      part = [];
      chars = 0;
    }
    return this.call(part, after, seq);
  }

  private async call(rows: Row[], after: number, seq: number): Promise<boolean> {
    const of = (wanted: Row['table']) => rows.filter(({ table }) => table === wanted).map(({ columns }) => columns);
    const args = [this.boxId, hostname(), after, seq, of('tasks'), of('approvals')];
    const { status, text } = await send(this.service, 'POST', '/call/mirror', args);
    if (status === 200 && text === '') return true;
    if (status === REDUCER_FAILED && text.includes('needs_refill')) return false;
    const reason = oneLine(cutBetweenWords(text, REASON_CHARS), Number.POSITIVE_INFINITY);
    throw new Error(`SpacetimeDB answered ${status} (${reason}).${HINTS[status] ?? ''}`);
  }
}
