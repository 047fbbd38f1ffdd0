// The little that a story needs of one line, whatever the line's size.
import { isLive, type LogEvent, type Tokens } from '../../../shared/events.ts';
import { NO_SECRETS } from '../../../shared/fields.ts';
import { exactNumber, parseJson } from '../../../shared/json/parse.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import { witnessOf } from '../../../shared/review.ts';
import { isCall, isResult, isSuccess, type StoryItem, slotOf, subjectOf } from '../../../shared/story.ts';
import { describeEvent, describeWho, formatCount } from '../../../shared/text.ts';
import { asBuffer } from '../../system/json/jobs.ts';
import { userMessageIn } from '../review/prompt.ts';
import { TOKEN_KINDS } from '../spending.ts';
import { parseBriefly } from './parse-briefly.ts';

const NAME_CHARS = 120;
const ITEM_CHARS = 400;
const SPEECH_CHARS = 4000;
const MOST_TOOL_USES = 30;

/** A reply has each tool that the model asks for at the start of a line, as `[tool use: NAME] INPUT`. */
const TOOL_USE = /^\[tool use: ([^\]\n]*)\] /m;

export interface Gist {
  item: StoryItem;
  /** Of a call, a result or a metered cost. */
  slot?: string;
  /** What a user, a model or a step said, at more length than an item has. */
  speech?: string;
  /** The tools that a model's reply asks for. */
  asks?: Pick<StoryItem, 'name' | 'text'>[];
  /** What it adds to the task's cost. */
  cents?: number;
  estimated?: true;
  tokens?: Tokens;
  /** It tells nothing new: a call that only counts tokens, a live state, or a cost that the box has metered too. */
  isAside?: boolean;
  /** A metered cost follows. */
  isCharged?: boolean;
}

const exact = new JsonWriter(NO_SECRETS);
const toJson = (value: unknown): string => exact.write(value);

/** A copy, since a slice would keep the whole of its string alive. */
function cut(value: unknown, chars: number): string | undefined {
  if (value === undefined) return undefined;
  const text = typeof value === 'string' ? value : toJson(value);
  return text.length <= chars ? text : `${Buffer.from(text.slice(0, chars))}…`;
}

const numberOf = (value: unknown): number =>
  Math.min(Math.max(0, Number(exactNumber(value) ?? (typeof value === 'number' && value))), Number.MAX_SAFE_INTEGER);

const phrase = (...parts: unknown[]): string => parts.filter((part) => typeof part === 'string').join('  ');

const inputText = (input: unknown) => cut(subjectOf(input).subject ?? input, ITEM_CHARS);

function askedInput(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    // It was cut to fit the log, or the tool takes plain text.
    return text.trimEnd();
  }
}

function readReply(output: unknown): Pick<Gist, 'speech' | 'asks'> {
  const [said = '', ...uses] = typeof output === 'string' ? output.split(TOOL_USE, 1 + 2 * MOST_TOOL_USES) : [];
  const asks: Gist['asks'] = [];
  for (let at = 0; at + 1 < uses.length; at += 2)
    asks.push({ name: cut(uses[at], NAME_CHARS), text: inputText(askedInput(uses[at + 1] as string)) });
  return { speech: cut(said.trim(), SPEECH_CHARS) || undefined, asks };
}

type Facts = Omit<Gist, 'item'> & {
  name?: unknown;
  text?: unknown;
  failed?: boolean;
  count?: unknown;
  bytes?: Pick<StoryItem, 'sentBytes' | 'receivedBytes'>;
};

function read(event: LogEvent): Facts {
  switch (event.type) {
    case 'exec':
      return { name: cut(event.path, ITEM_CHARS)?.split('/').at(-1), count: 'count' in event ? event.count : 1 };
    case 'task.step':
      return { text: event.text, speech: cut(event.text, SPEECH_CHARS)?.trim() };
    case 'task.state':
      return {
        name: event.state,
        text: phrase(event.error, describeWho(event.who)),
        failed: event.state === 'failed',
        isAside: isLive(event.state),
      };
    case 'tool.call':
      return { name: event.tool, text: inputText(event.input) };
    case 'tool.result':
      return { name: event.tool, text: event.error ?? event.output, cents: event.reported ? 0 : numberOf(event.cents) };
    case 'model.call':
      return {
        name: event.model ?? event.upstream,
        speech: cut(userMessageIn(event.input), SPEECH_CHARS),
        isAside: !event.worst,
      };
    case 'model.result': {
      const refusal = isSuccess(event) ? undefined : `status ${numberOf(event.status)}`;
      return { text: event.error ?? refusal, isCharged: event.charged, ...readReply(event.output) };
    }
    case 'cost': {
      const tokens = TOKEN_KINDS.map((kind) => [kind, numberOf(event.tokens?.[kind])]);
      return {
        text: describeEvent(event, toJson),
        slot: event.metered && slotOf({ ...event, type: 'model.call' }),
        cents: numberOf(event.cents),
        isAside: event.reported,
        estimated: event.estimated ? true : undefined,
        tokens: Object.fromEntries(tokens),
      };
    }
    case 'net.allowed':
      return { name: event.host };
    case 'net.traffic':
      return {
        name: event.host,
        bytes: { sentBytes: numberOf(event.sentBytes), receivedBytes: numberOf(event.receivedBytes) },
      };
    case 'net.blocked':
      return { name: event.host, count: event.count ?? 1, failed: true };
    case 'approval.answered':
      return { text: describeEvent(event, toJson), failed: !event.approved };
    case 'keep': {
      const files = formatCount(numberOf(event.count ?? event.changes?.length), 'file');
      return { name: event.result, text: phrase(files, describeWho(event.who)), failed: event.result === 'conflict' };
    }
    case 'note':
      return { name: event.track, text: event.text ?? event.data, failed: event.track === 'security' };
    default:
      return { text: describeEvent(event, toJson), isAside: event.type === 'task.created' };
  }
}

/** A line from elsewhere may lack any field. One that damage has left no JSON has no gist. */
export function gistOf(line: Uint8Array): Gist | undefined {
  let event: LogEvent;
  try {
    event = parseBriefly(asBuffer(line));
  } catch {
    return undefined;
  }
  const { seq, at, type } = event;
  const { name, text, failed, count, bytes, ...gist } = read(event);
  const item: StoryItem = {
    seq,
    at: cut(at, NAME_CHARS) ?? '',
    type: cut(type, NAME_CHARS) as string,
    witness: witnessOf(event),
    name: cut(name, NAME_CHARS),
    text: cut(text, ITEM_CHARS) || undefined,
    failed: failed || (isResult(type) && !isSuccess(event)) || undefined,
    count: count === undefined ? undefined : numberOf(count),
    ...bytes,
  };
  return { item, slot: isCall(type) || isResult(type) ? slotOf(event) : undefined, ...gist };
}
