import { setTimeout as sleep } from 'node:timers/promises';
import { Semaphore } from '../../../shared/semaphore.ts';
import type { LogEvent, ReaderBox } from '../types.ts';
import { Database } from './database.ts';
import { type Row, rowsOf } from './rows.ts';

/** The name of the log reader that calls `update`. */
export const READER = 'spacetime';

const CHECK_EVERY_MS = 5000;
/** After fewer events than this the mirror rests, so that a busy box makes about ten transactions a second. */
const SMALL_BATCH_EVENTS = 1000;
const REST_MS = 100;
/** Given as `after`, this makes the database take a call whatever it already holds. */
const NOTHING = -1;

/**
 * Keeps a row for each task and approval. A row is always sent whole and as it stands now, so sending it twice does no
 * harm. The database knows how far it has got, and so can tell when it has lost something.
 */
export class Mirror {
  /** The last event that the database took. It is not known when the core has just started. */
  private seq: number | undefined;
  private confirmedAtMs = Number.NEGATIVE_INFINITY;
  /** Only one send runs at a time, or a refill could put an older row over a newer one. */
  private readonly sending = new Semaphore(1);

  /** Resolves once the database has the rows that these events changed, and all earlier ones. */
  async update(events: LogEvent[], box: ReaderBox): Promise<void> {
    const tasks = new Set(events.flatMap(({ task }) => task ?? []));
    const approvals = new Set(events.flatMap((event) => approvalIdOf(event) ?? []));
    const after = (events[0] as LogEvent).seq - 1;
    await this.sending.run(() => this.send(box, rowsOf(box, tasks, approvals), after, (events.at(-1) as LogEvent).seq));
    if (events.length < SMALL_BATCH_EVENTS) await sleep(REST_MS);
  }

  /**
   * Asks the database now and then whether it still has its rows, so that a loss is mended even while nothing is
   * logged.
   */
  check(box: ReaderBox): Promise<void> {
    return this.sending.run(async () => {
      // An empty log has no id yet, and nothing to lose.
      if (box.checkpoints.size() === 0) return;
      this.seq ??= await box.reached(READER);
      if (performance.now() - this.confirmedAtMs >= CHECK_EVERY_MS) await this.send(box, [], this.seq, this.seq);
    });
  }

  private async send(box: ReaderBox, rows: Iterable<Row>, after: number, seq: number): Promise<void> {
    const database = new Database(box);
    if (!(await database.store(rows, after, seq))) {
      // The database's position stays at 0 until the last row is in, so a refill that is cut off begins again.
      await database.store([], NOTHING, 0);
      const isWhole = await database.store(rowsOf(box, box.taskIds(), box.approvalIds()), 0, seq);
      if (!isWhole) throw new Error('SpacetimeDB lost its rows again while it was being refilled.');
    }
    this.seq = seq;
    this.confirmedAtMs = performance.now();
  }
}

function approvalIdOf(event: LogEvent): string | undefined {
  if (event.type === 'approval.answered') return event.id;
  return event.type === 'approval.asked' ? event.approval?.id : undefined;
}
