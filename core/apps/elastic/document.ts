import { hostname } from 'node:os';
import { sha256 } from '../../../shared/hash.ts';
import type { LogEvent } from '../types.ts';

/**
 * A document holds its line twice, as `text` and as `line`. A line longer than this is sent only as `text`, since two
 * copies could be more than a small node takes in one request.
 */
const LINE_CHARS = 1024 * 1024;
/** Room for the largest request body that a broker takes. */
const TEXT_CHARS = 11 * 1024 * 1024;
const KEYWORD_CHARS = 256;
/**
 * Up to 4,000 characters, ending between words if there is such a place. The cluster's excerpt of a match can be as
 * long as the value that holds it, so a long text is sent as many values.
 */
const PIECE = /.{1,4000}(?:[\s,]|$)|.{1,4000}/gsu;

/** A stretch of JSON that splits no escape. */
const SLICE = /(?:[^\\]{1,64}|\\u.{4}|\\.){1,1000}/gs;
const PREV_CHARS = ',"prev":""}'.length + 64;

/** The members of an event that its document has fields for. */
export const INDEXED_FIELDS = ['cents', 'reported', 'model', 'host'];

const HOST = hostname();

/** Nothing a task wrote becomes a field, so no event can clash with another's shape or add to the mapping. */
export const INDEX_DEFINITION = {
  settings: {
    analysis: {
      // The standard tokenizer would keep `config.yaml` and `DB_HOST` whole, and a search for one part would miss.
      char_filter: { joiners: { type: 'mapping', mappings: [...".,:;_'"].map((mark) => `${mark} => -`) } },
      analyzer: { words: { char_filter: ['joiners'], tokenizer: 'standard', filter: ['lowercase'] } },
    },
  },
  mappings: {
    dynamic: false,
    properties: {
      '@timestamp': { type: 'date', ignore_malformed: true },
      box: { type: 'keyword' },
      host: { type: 'keyword' },
      seq: { type: 'long' },
      hash: { type: 'keyword', index: false },
      type: { type: 'keyword' },
      task: { type: 'keyword' },
      cents: { type: 'double' },
      model: { type: 'keyword' },
      destination: { type: 'keyword' },
      // With offsets in the index, a match can be shown from a text of any length. With no gap, a phrase may span pieces.
      text: { type: 'text', analyzer: 'words', index_options: 'offsets', position_increment_gap: 0 },
      line: { type: 'text', index: false },
    },
  },
};

export interface Document {
  box: string;
  host: string;
  seq: number;
  /** Hex SHA-256 of the line. */
  hash: string;
  '@timestamp'?: string;
  type?: string;
  task?: string;
  /** What the event adds to its task's cost. */
  cents?: number;
  model?: string;
  /** The host that a task reached, or tried to. */
  destination?: string;
  /** The event's own fields, for searching. Each piece is made as it is sent, so a long text is never held twice. */
  text?: Iterable<string>;
  /** The line exactly as stored. */
  line?: string;
}

export function documentOf(box: string, event: LogEvent, line: string): Document {
  const { model, host }: { model?: unknown; host?: unknown; seq: number } = event;
  return {
    box,
    host: HOST,
    seq: event.seq,
    hash: sha256(line),
    '@timestamp': keyword(event.at),
    type: keyword(event.type),
    task: keyword(event.task),
    cents: centsOf(event),
    model: keyword(model),
    destination: keyword(host),
    text: { [Symbol.iterator]: () => searchable(line) },
    line: line.length <= LINE_CHARS ? line : undefined,
  };
}

/**
 * A cost that a worker only reported does not count: the box has metered that call itself, or the tool was the worker's
 * own.
 */
function centsOf(event: LogEvent): number | undefined {
  const counts = (event.type === 'cost' || event.type === 'tool.result') && !event.reported;
  return counts && Number.isFinite(event.cents) ? event.cents : undefined;
}

/** A log that another program wrote may hold any value in these fields, so only a string is kept. */
function keyword(value: unknown): string | undefined {
  return typeof value === 'string' ? value.slice(0, KEYWORD_CHARS).toWellFormed() : undefined;
}

/**
 * Made from the stored text, not the parsed event, which has rounded its large numbers. Without JSON's own quotes and
 * spacing, the fields read as one string, whose escapes a parse undoes. That is done a slice at a time.
 */
function* searchable(line: string): Generator<string> {
  const start = /^\{"seq":\d+,"at":"[^"\\]*","type":"[^"\\]*",(?:"task":"[^"\\]*",)?/.exec(line)?.[0].length ?? 0;
  const end = /,"prev":"[0-9a-f]{64}"\}$/.test(line.slice(-PREV_CHARS)) ? -PREV_CHARS : undefined;
  let chars = 0;
  let rest = '';
  for (const [slice] of line.slice(start, end).matchAll(SLICE)) {
    const decoded: string = JSON.parse(`"${slice.replace(/((?:\\.){1,1000})|["\t\r]/g, '$1')}"`);
    const pieces: string[] = (rest + decoded.slice(0, TEXT_CHARS - chars)).match(PIECE) ?? [];
    // The last piece may go on in the next slice.
    rest = pieces.pop() ?? '';
    for (const piece of pieces) yield piece.toWellFormed();
    chars += decoded.length;
    if (chars >= TEXT_CHARS) break;
  }
  if (rest !== '') yield rest.toWellFormed();
}
