import type { EventOf } from '../../../shared/events.ts';
import { MIB } from '../../../shared/limits.ts';
import { type Review, type Witnessed, witnessOf } from '../../../shared/review.ts';
import { skimLine } from '../../log/line.ts';
import type { StoredLog } from '../../log/stored-log.ts';
import { readMembers } from '../../system/json/read-members.ts';
import { TOKEN_KINDS } from '../spending.ts';
import { promptOfCall, promptOfSpec } from './prompt.ts';
import { addPositive, Tally } from './tally.ts';

const LISTED_CHANGES = 100;
/** Only a log from an earlier version has a larger `keep` event, and parsing one would hold up the core. */
const KEEP_BYTES = 2 * MIB;
const MOST_UNPRICED = 5;
const MOST_WARNINGS = 4;
const WARNING_CHARS = 300;
const MOST_TYPES = 100;
const COST_FIELDS = ['cents', 'what', 'model', 'tokens', 'metered', 'estimated', 'reported', 'pricedAs'] as const;

const modelTally = () => new Tally('cents', 'calls', 'estimated', ...TOKEN_KINDS);

/** Sums up one task's lines. It builds only the fields that it needs, so a huge input or output costs no memory. */
export class Reviewer {
  private prompt: Review['prompt'];
  private files: Review['files'];
  private toolCents = 0;
  private readonly metered = modelTally();
  private readonly reported = modelTally();
  private readonly programs = new Tally('count');
  private readonly hosts = new Tally('sentBytes', 'receivedBytes', 'connections');
  private readonly blocked = new Tally('count');
  private readonly warnings = new Set<string>();
  private readonly unpriced = new Set<string>();
  private readonly events = new Map<string, Review['events'][number]>();

  constructor(specPrompt: unknown) {
    this.prompt = promptOfSpec(specPrompt);
  }

  async take(type: string, line: Buffer): Promise<void> {
    const witness = witnessOf({ ...(await this.read(type, line)), type });
    const key = `${witness} ${type}`;
    if (!this.events.has(key) && this.events.size < MOST_TYPES) this.events.set(key, { type, witness, count: 0 });
    const counted = this.events.get(key);
    if (counted) counted.count++;
  }

  review(): Review {
    const { prompt, files, toolCents } = this;
    return {
      prompt,
      costs: { metered: this.metered.ranking(), reported: this.reported.ranking(), toolCents },
      programs: this.programs.ranking(),
      hosts: this.hosts.ranking(),
      blocked: this.blocked.ranking(),
      files,
      warnings: [...this.warnings, ...this.unpriced],
      events: [...this.events.values()],
    };
  }

  /** Adds the line to the sums. Returns its fields, where they decide whose word it is. */
  private async read(type: string, line: Buffer): Promise<Omit<Witnessed, 'type'> | undefined> {
    if (type === 'exec') {
      const { path, count = 1 } = await readMembers<{ path: string; count: number }>(line, ['path', 'count']);
      this.programs.add(path, { count });
    } else if (type === 'net.allowed' || type === 'net.traffic') {
      const traffic: EventOf<'net.traffic'> = JSON.parse(line.toString());
      this.hosts.add(traffic.host, traffic);
    } else if (type === 'net.blocked') {
      const { host, count = 1 }: EventOf<'net.blocked'> = JSON.parse(line.toString());
      this.blocked.add(host, { count });
    } else if (type === 'model.call' && !this.prompt) {
      this.prompt = await promptOfCall(line);
    } else if (type === 'keep' && line.length <= KEEP_BYTES) {
      this.takeKeep(JSON.parse(line.toString()));
    } else if (type === 'note' && this.warnings.size < MOST_WARNINGS) {
      const { track, text } = await readMembers<EventOf<'note'>>(line, ['track', 'text']);
      // A task's own note on the vault says that its `.env` values may not be hidden.
      if (track === 'allowance' || track === 'vault') this.warnings.add(String(text).slice(0, WARNING_CHARS));
    } else if (type === 'cost') {
      return this.takeCost(line);
    } else if (type === 'tool.call' || type === 'tool.result') {
      const { reported, cents } = await readMembers<EventOf<'tool.result'>>(line, ['reported', 'cents']);
      if (type === 'tool.result' && !reported) this.toolCents = addPositive(this.toolCents, cents);
      return { reported };
    } else if (type === 'approval.asked') {
      return readMembers<EventOf<'approval.asked'>>(line, ['approval']);
    }
    return undefined;
  }

  private async takeCost(line: Buffer): Promise<Omit<Witnessed, 'type'>> {
    const cost = await readMembers<EventOf<'cost'>>(line, COST_FIELDS);
    const { cents, what, model, tokens, metered, estimated, reported, pricedAs } = cost;
    if (metered && pricedAs && this.unpriced.size < MOST_UNPRICED) {
      const warning = `The model ${model ?? '(none)'} has no price, so it was charged as ${pricedAs}. Add its price to policy.json.`;
      this.unpriced.add(warning.slice(0, 2 * WARNING_CHARS));
    }
    const sums = { ...tokens, cents, calls: 1, estimated: estimated ? 1 : 0 };
    // A cost marked `reported` tells again of calls that the box has metered.
    if (!reported) (metered ? this.metered : this.reported).add(model ?? what, sums);
    return { metered };
  }

  private takeKeep({ result, changes, count }: EventOf<'keep'>): void {
    if (this.files) this.files.result = result;
    if (!Array.isArray(changes)) return;
    this.files = { result, count: count ?? changes.length, changes: changes.slice(0, LISTED_CHANGES) };
  }
}

/** Reads the task's lines a page at a time, with other work in between. The answer is bounded, whatever the task did. */
export async function reviewTask(stored: StoredLog, task: string, specPrompt: unknown): Promise<Review> {
  const reviewer = new Reviewer(specPrompt);
  for await (const page of stored.pages(0, stored.lines, { task })) {
    for (const { number, bytes } of page) {
      const line = skimLine(number, bytes);
      if (line) await reviewer.take(line.type, bytes);
    }
  }
  return reviewer.review();
}
