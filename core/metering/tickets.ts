import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../shared/errors.ts';
import type { ResultReport } from '../../shared/link/model.ts';

/**
 * The most calls that one task may have waiting or running. This is twice the connections that its proxy takes, so a
 * working broker stays below it.
 */
const OPEN_CALLS = 512;

/** For a call whose broker will never tell how it ended. It says nothing of usage, so the worst case is charged. */
const unseen = (error: string): ResultReport => ({ status: 0, error });

/** One call, from when its broker announces it until it is turned away or charged. */
export class Ticket {
  /** Set when its `model.call` starts for the disk. Resolves once its end has been written, or refused for now. */
  settled: Promise<unknown> | undefined;
  /** Resolves to the first report of its end. */
  readonly report: Promise<ResultReport>;
  private readonly ending = new AbortController();
  private takeReport: (report: ResultReport) => void = () => {};

  constructor() {
    this.report = new Promise((resolve) => {
      this.takeReport = resolve;
    });
  }

  get ended(): AbortSignal {
    return this.ending.signal;
  }

  async end(report: ResultReport): Promise<void> {
    this.takeReport(report);
    this.ending.abort(new Refusal('conflict', 'The call was given up before it started.'));
    await this.settled;
  }
}

/** One task's open calls. A broker is known by the signal that aborts when it is gone, and numbers its own calls. */
export class Tickets {
  private readonly byBroker = new Map<AbortSignal, Map<number, Ticket>>();

  find(broker: AbortSignal, call: number): Ticket | undefined {
    return this.byBroker.get(broker)?.get(call);
  }

  /** Runs `begin` with a new ticket, which is kept until `begin` is over and the call is settled. */
  async issue<T>(broker: AbortSignal, call: number, begin: (ticket: Ticket) => Promise<T>): Promise<T> {
    if (broker.aborted) throw new Refusal('unavailable', "The task's broker has stopped.");
    const tickets = this.of(broker);
    if (tickets.has(call)) throw new Refusal('conflict', 'The broker has used this number for another call.');
    if (tickets.size >= OPEN_CALLS)
      throw new Refusal('too_many_pending', `The task has ${OPEN_CALLS} model calls open.`);
    const ticket = new Ticket();
    tickets.set(call, ticket);
    try {
      return await begin(ticket);
    } finally {
      void Promise.allSettled([ticket.settled]).then(() => tickets.delete(call));
    }
  }

  /** Ends every call. Those that have started get `graceMs` to be reported first. */
  async close(graceMs: number): Promise<void> {
    const tickets = [...this.byBroker.values()].flatMap((calls) => [...calls.values()]);
    const reports = Promise.all(tickets.flatMap(({ settled, report }) => (settled ? [report] : [])));
    await Promise.race([reports, sleep(graceMs, undefined, { ref: false })]);
    await Promise.allSettled(tickets.map((ticket) => ticket.end(unseen('The task ended before the reply did.'))));
  }

  private of(broker: AbortSignal): Map<number, Ticket> {
    const known = this.byBroker.get(broker);
    if (known) return known;
    const tickets = new Map<number, Ticket>();
    this.byBroker.set(broker, tickets);
    broker.addEventListener('abort', async () => {
      const report = unseen("The task's broker stopped before the reply ended.");
      await Promise.allSettled([...tickets.values()].map((ticket) => ticket.end(report)));
      this.byBroker.delete(broker);
    });
    return tickets;
  }
}
