import { isCall, isResult, type Story, type StoryItem, type StoryPart, type Turn } from '../../../shared/story.ts';
import { addPositive } from '../review/tally.ts';
import { PartWriter } from './part.ts';
import type { Placed } from './partners.ts';

/** A turn may have so many items. Once a page has PAGE_ITEMS, its other turns get the least. */
const TURN_ITEMS = { least: 20, most: 200 };
const PAGE_ITEMS = 600;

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
    this.writer = new PartWriter(story.opening ?? { items: [] }, TURN_ITEMS.most);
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
    if (this.latestTool && !this.latestTool.result && !isCall(item.type)) item.isUnder = true;
    const hasPlace = this.writer.add(item);
    // A result's cost belongs to its call's turn, which may be on an earlier page. But if this turn has no room for the
    // result, it had none for the call either, so the cost is charged here.
    if (!isResult(item.type) || !hasPlace) this.charge(this.turn, gist);
    if (!hasPlace) return;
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
    // A tool that the model asked for stands on its own only where no call on record accounts for it.
    const calls = new Set([...this.calls.values()].map(({ gist }) => gist.item));
    const isCalled = (ask: StoryItem, turn: Turn): boolean => {
      const call = [...calls].find(({ seq, text }) => seq > turn.start.seq && text === ask.text);
      return call !== undefined && calls.delete(call);
    };
    for (const [turn, asks] of this.asked) turn.items.unshift(...asks.filter((ask) => !isCalled(ask, turn)));
    for (const part of [story.opening, ...story.turns, story.ending])
      if (part) part.items = part.items.filter((item) => !elsewhere.has(item));
    return story;
  }

  private beginTurn(gist: Placed): void {
    const { item, speech, slot } = gist;
    const turn: Turn = { number: this.nextNumber++, start: item, ms: 0, cents: 0, items: [] };
    if (item.type === 'task.step') turn.said = speech;
    else {
      const isPrompt = turn.number === 1 && this.story.prompt?.text.startsWith(speech?.replace(/…$/, '') ?? '');
      if (!isPrompt) turn.heard = speech;
      this.calls.set(slot, { gist, turn });
    }
    this.story.turns.push(turn);
    this.begin(turn, turn);
  }

  private beginEnding(): void {
    if (this.story.ending) return;
    this.story.ending = { items: [] };
    this.begin(this.story.ending);
  }

  private begin(part: StoryPart, turn?: Turn): void {
    const isFull = this.story.turns.reduce((count, { items }) => count + items.length, 0) >= PAGE_ITEMS;
    this.writer = new PartWriter(part, isFull ? TURN_ITEMS.least : TURN_ITEMS.most);
    [this.turn, this.latestTool] = [turn, undefined];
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
