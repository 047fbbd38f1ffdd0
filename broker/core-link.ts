import { Refusal } from '../shared/errors.ts';
import { Link } from '../shared/link/link.ts';
import type { Answer, Assignment, Conditions, FromBroker, Reply, Request, ToBroker } from '../shared/link/messages.ts';
import { Scrubber } from '../shared/scrub/scrubber.ts';
import { TrafficCounter } from './proxy/traffic.ts';
import { RefusalReports } from './refusal-reports.ts';

interface Waiter {
  resolve(answer: Answer): void;
  reject(refusal: Refusal): void;
  parts?: Buffer[];
}

/** The broker's side of the link, and what the core has told it so far. */
export class CoreLink {
  scrubber = new Scrubber([]);
  secretsVersion = 0;
  /** How much of its quota the task had used at the core's latest reply. The core's own count is never lower. */
  usedBytes = 0;
  conditions: Conditions = { op: 'conditions', totalBytes: 0, paused: false, upstreams: [] };
  private readonly link: Link<ToBroker, FromBroker>;
  private readonly waiters = new Map<number, Waiter>();
  private lastId = 0;
  readonly traffic = new TrafficCounter((report) => this.tell(report));
  readonly refusals = new RefusalReports((counts) => this.tell({ op: 'refused', counts }));

  constructor(fd: number, onAssign: (assignment: Assignment) => void, onClose: () => void) {
    const message = (head: ToBroker, body: Buffer): void => {
      if (head.op === 'reply') {
        this.settle(head, body);
      } else if (head.op === 'part') {
        const waiter = this.waiters.get(head.id) as Waiter;
        waiter.parts ??= [];
        waiter.parts.push(body);
      } else if (head.op === 'hangUp') {
        this.traffic.hangUp();
      } else if (head.op === 'ping') {
        this.tell({ op: 'pong' });
      } else if (head.op === 'secrets') {
        this.scrubber = new Scrubber(head.secrets, this.scrubber);
        this.secretsVersion = head.version;
      } else if (head.op === 'conditions') {
        this.conditions = head;
      } else {
        this.usedBytes = head.usedBytes;
        onAssign(head);
      }
    };
    this.link = new Link(fd, { message, close: onClose }, (flush) => flush());
  }

  get remainingBytes(): number {
    return Math.max(0, this.conditions.totalBytes - this.usedBytes);
  }

  /** Rejects with the core's refusal. Never settles if the link closes first, since the outcome is then unknown. */
  ask<Op extends Request['op']>(request: Request & { op: Op }, body = ''): Promise<Answer<Op>> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      this.waiters.set(id, { resolve, reject } as Waiter);
      this.link.send(Object.assign(request as Request, { id }), body);
    });
  }

  /** As `ask`. A body over `atOnceBytes` is sent only when the core needs it, which it may do more than once. */
  async offer<Op extends 'append' | 'call'>(
    request: Request & { op: Op },
    body: string,
    atOnceBytes: number,
  ): Promise<Answer<Op>> {
    const withheldBytes = Buffer.byteLength(body);
    let answer = await (withheldBytes > atOnceBytes
      ? this.ask<Op>({ ...request, withheldBytes })
      : this.ask<Op>(request, body));
    while (answer.outcome.is === 'needsBody') answer = await this.ask<Op>(request, body);
    return answer;
  }

  tell(message: Exclude<FromBroker, Request>): void {
    this.link.send(message);
  }

  private settle(reply: Reply, body: Buffer): void {
    const waiter = this.waiters.get(reply.id);
    this.waiters.delete(reply.id);
    this.usedBytes = reply.usedBytes;
    const { outcome } = reply;
    if (outcome.is === 'refused') waiter?.reject(new Refusal(outcome.code, outcome.error));
    else waiter?.resolve({ outcome, body: waiter.parts ? Buffer.concat([...waiter.parts, body]) : body });
  }
}
