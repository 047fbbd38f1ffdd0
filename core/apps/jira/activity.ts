import { formatBytes } from '../../../shared/sizes.ts';
import { oneLine } from '../one-line.ts';
import type { LogEvent } from '../types.ts';

/** A build starts thousands of programs and an agent makes hundreds of calls, so a comment only sums these up. */
export function isSummed(event: LogEvent): boolean {
  return event.type === 'cost' ? event.metered === true : ['exec', 'model.call', 'net.traffic'].includes(event.type);
}

const NAMES_SHOWN = 8;
const NAME_CHARS = 60;
/** What its lines can take of a comment, as JSON. */
export const ACTIVITY_CHARS = 4000;

const amount = (value: unknown): number => (typeof value === 'number' && value > 0 ? value : 0);

/** Amounts by name. */
class Tally extends Map<string, number> {
  add(name: unknown, count: number): void {
    const key = oneLine(name, NAME_CHARS);
    this.set(key, (this.get(key) ?? 0) + count);
  }

  /** The largest few. */
  list(show: (count: number) => string = String): string {
    const names = [...this].sort(([, a], [, b]) => b - a).map(([name, count]) => `${name} ${show(count)}`);
    return [...names.slice(0, NAMES_SHOWN), ...(names.length > NAMES_SHOWN ? ['…'] : [])].join(', ');
  }
}

/** What the box saw a task do in the stretch of the log that one comment covers. */
export class Activity {
  private readonly programs = new Tally();
  private readonly models = new Tally();
  private readonly sent = new Tally();
  private receivedBytes = 0;
  private cents = 0;

  add(event: LogEvent): void {
    if (event.type === 'exec') {
      this.programs.add(String(event.path).split('/').at(-1), 'count' in event ? amount(event.count) : 1);
    } else if (event.type === 'model.call') {
      this.models.add(event.model ?? event.upstream, 1);
    } else if (event.type === 'cost') {
      this.cents += amount(event.cents);
    } else if (event.type === 'net.traffic') {
      this.sent.add(event.host, amount(event.sentBytes));
      this.receivedBytes += amount(event.receivedBytes);
    }
  }

  lines(): string[] {
    const { programs, models, sent, receivedBytes, cents } = this;
    const lines: string[] = [];
    if (programs.size > 0) lines.push(`programs started: ${programs.list()}`);
    if (models.size > 0) lines.push(`model calls: ${models.list()}`);
    if (cents > 0) lines.push(`model cost: ${Number(cents.toFixed(4))} US cents`);
    if (sent.size > 0) lines.push(`received ${formatBytes(receivedBytes)}; sent to: ${sent.list(formatBytes)}`);
    return lines;
  }
}
