import { isCall, isResult, type Story, type StoryItem, type Turn } from '../../../shared/story.ts';
import { addPositive } from '../review/tally.ts';
import { PartWriter } from './part.ts';
import type { Placed } from './partners.ts';

interface Call {
  gist: Placed;
  turn: Turn | undefined;
}

const msBetween = (from: StoryItem, to: StoryItem): number => Math.max(0, Date.parse(to.at) - Date.parse(from.at) || 0);

/** Tells one page of a story, from its lines in order. */
export class Narrator {
  private readonly story: Story;
  private nextNumber: number;
  private writer: PartWriter;
  private turn: Turn | undefined;
  /** The calls that the page shows, by slot. */
  private readonly calls = new Map<string | undefined, Call>();
  private latestTool: StoryItem | undefined;
  /** The results that the page shows on their own, since it does not have their calls. */
  private readonly strays: Placed[] = [];
  private readonly asked: [Turn, StoryItem[]][] = [];

  constructor(story: Story, firstNumber: number) {
    this.story = story;
    this.nextNumber = firstNumber;
    this.writer = new PartWriter(story.opening ?? { items: [] });
  }

  /** The calls and results whose partners may lie on other pages. */
  get unpaired(): Placed[] {
    return [...[...this.calls.values()].flatMap(({ gist }) => (gist.item.result ? [] : gist)), ...this.strays];
  }

  take(gist: Placed): void {
    const { item, slot, speech } = gist;
    if (gist.isAside) return;
    if (item.type === this.story.turnType) this.beginTurn(gist);
    else if (item.type === 'task.state') this.beginEnding();
    if (this.turn) this.turn.ms = msBetween(this.turn.start, item);

    if (item === this.turn?.start) return;
    if (!isCall(item.type) && slot !== undefined && this.settle(gist)) return;
    // These belong to a call that only counted tokens, or is on an earlier page.
    if (item.type === 'model.result' || (item.type === 'cost' && slot !== undefined)) return;
    if (item.type === 'task.step' && this.isEcho(speech)) return;
    if (!isResult(item.type)) this.charge(this.turn, gist);
    if (this.latestTool && !this.latestTool.result && !isCall(item.type)) item.isUnder = true;
    if (!this.writer.add(item)) return;
    if (isResult(item.type)) this.strays.push(gist);
    if (item.type !== 'tool.call') return;
    this.calls.set(slot, { gist, turn: this.turn });
    this.latestTool = item;
  }

  /** Gives a result or a metered cost to its call. Returns false if the page does not show that call. */
  settle(gist: Placed): boolean {
    const { item, speech, asks = [] } = gist;
    const call = this.calls.get(gist.slot);
    if (!call) return false;
    const { turn } = call;
    this.charge(turn, gist);
    if (item.type === 'cost') {
      if (turn) turn.tokens = gist.tokens;
      return true;
    }
    call.gist.item.result = { seq: item.seq, ok: !item.failed, ms: msBetween(call.gist.item, item), text: item.text };
    if (turn) turn.ms = Math.max(turn.ms, msBetween(turn.start, item));
    if (item.type === 'tool.result') this.writer.endRun();
    else if (turn) {
      turn.said = speech;
      this.asked.push([turn, asks.map((ask) => ({ ...item, failed: undefined, ...ask }))]);
    }
    return true;
  }

  /** `elsewhere` has the results that an earlier page shows with their calls. */
  finish(elsewhere: Set<StoryItem>): Story {
    const { story } = this;
    // A task may log what the model said before the box has logged the reply.
    for (const turn of story.turns) turn.items = turn.items.filter((item) => !this.repeats(item, turn));
    const calls = new Set([...this.calls.values()].map(({ gist }) => gist.item.text));
    for (const [turn, asks] of this.asked) turn.items.unshift(...asks.filter(({ text }) => !calls.has(text)));
    for (const part of [story.opening, ...story.turns, story.ending])
      if (part) part.items = part.items.filter((item) => !elsewhere.has(item));
    return story;
  }

  private beginTurn(gist: Placed): void {
    const { item, speech, slot } = gist;
    const turn: Turn = { number: this.nextNumber++, start: item, ms: 0, cents: 0, items: [] };
    if (item.type === 'task.step') turn.said = speech;
    else {
      if (speech !== undefined && !this.story.prompt?.text.startsWith(speech.replace(/…$/, ''))) turn.heard = speech;
      this.calls.set(slot, { gist, turn });
    }
    this.story.turns.push(turn);
    [this.turn, this.writer, this.latestTool] = [turn, new PartWriter(turn), undefined];
  }

  private beginEnding(): void {
    if (this.story.ending) return;
    this.story.ending = { items: [] };
    [this.turn, this.writer, this.latestTool] = [undefined, new PartWriter(this.story.ending), undefined];
  }

  /** An agent's wrapper logs each thing that the model says as a step too. */
  private isEcho(speech: string | undefined): boolean {
    return speech !== undefined && this.story.turns.slice(-2).some(({ said }) => said === speech);
  }

  private repeats({ type, text }: StoryItem, { said }: Turn): boolean {
    return type === 'task.step' && text !== undefined && text.trim() === said;
  }

  private charge(turn: Turn | undefined, { cents, estimated }: Placed): void {
    if (!turn) return;
    turn.cents = addPositive(turn.cents, cents);
    turn.estimated ??= estimated;
  }
}
