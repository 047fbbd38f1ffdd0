// A task's story, a page at a time. A page reads the lines that begin turns, and only its own of all the others.
import type { EventOf } from '../../../shared/events.ts';
import { isCall, type Story, type StoryItem, TURNS_PER_PAGE } from '../../../shared/story.ts';
import type { StoredLine } from '../../log/stored-log.ts';
import { readMembers } from '../../system/json/read-members.ts';
import { promptOfCall, promptOfSpec } from '../review/prompt.ts';
import { Narrator } from './narrator.ts';
import { findPartners } from './partners.ts';
import type { Reading } from './read.ts';

interface Bounds {
  turnCount: number;
  firstNumber: number;
  /** The page has the lines after line `after`, up to line `last`. */
  after: number;
  last: number;
}

/** A request without a worst case only counts tokens. */
const beginsTurn = async ({ bytes }: StoredLine): Promise<boolean> =>
  Boolean((await readMembers<EventOf<'model.call'>>(bytes, ['worst'])).worst);

async function boundsOf(reading: Reading, task: string, type: Story['turnType'], turn: number) {
  const bounds: Bounds = { turnCount: 0, firstNumber: 1, after: 0, last: reading.end };
  await reading.each(0, reading.end, { task, type }, async (line) => {
    if (type === 'model.call' && !(await beginsTurn(line))) return;
    const number = ++bounds.turnCount;
    if (number === 1 || number % TURNS_PER_PAGE !== 1) return;
    if (number <= turn) Object.assign(bounds, { firstNumber: number, after: line.number - 1 });
    else bounds.last = Math.min(bounds.last, line.number - 1);
  });
  return bounds;
}

async function promptOf(reading: Reading, task: string, specPrompt: unknown): Promise<Story['prompt']> {
  const given = promptOfSpec(specPrompt);
  let prompt: Story['prompt'];
  await reading.each(0, reading.end, { task, type: given ? 'task.created' : 'model.call' }, async ({ seq, bytes }) => {
    const found = given ?? (await promptOfCall(bytes));
    prompt = found && { ...found, seq };
    return prompt !== undefined;
  });
  return prompt;
}

/** Gives the page's calls the results that came after it. Returns the results whose calls came before it. */
async function pairAcrossPages(reading: Reading, task: string, narrator: Narrator): Promise<Set<StoryItem>> {
  const elsewhere = new Set<StoryItem>();
  for (const [{ item }, partner] of await findPartners(reading, task, narrator.unpaired)) {
    if (!isCall(item.type)) elsewhere.add(item);
    else if (narrator.settle(partner) && partner.isCharged) {
      await reading.each(partner.line, reading.end, { task, type: 'cost' }, async (line) => {
        const cost = await reading.gist(line);
        return cost !== undefined && cost.slot === partner.slot && narrator.settle({ ...cost, line: line.number });
      });
    }
  }
  return elsewhere;
}

/** Tells the page that has this turn or, past the end, the last page. The answer is bounded, whatever the task did. */
export async function tellStory(reading: Reading, task: string, specPrompt: unknown, turn = 1) {
  const ofCalls = await boundsOf(reading, task, 'model.call', turn);
  const turnType = ofCalls.turnCount > 0 ? 'model.call' : 'task.step';
  const { turnCount, firstNumber, after, last } =
    turnType === 'model.call' ? ofCalls : await boundsOf(reading, task, turnType, turn);
  const prompt = await promptOf(reading, task, specPrompt);
  const opening = firstNumber === 1 ? { items: [] } : undefined;
  const narrator = new Narrator({ prompt, turnType, turnCount, opening, turns: [] }, firstNumber);
  await reading.each(after, last, { task }, async (line) => {
    const gist = await reading.gist(line);
    if (gist) narrator.take({ ...gist, line: line.number });
  });
  return narrator.finish(await pairAcrossPages(reading, task, narrator));
}
