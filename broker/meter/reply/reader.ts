import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { listOf, type Members, membersOf } from '../json.ts';
import { REPLY_PIECE_BYTES } from '../limits.ts';
import type { Api } from '../request/routes.ts';
import { readAnthropic } from './anthropic.ts';
import { readGemini } from './google.ts';
import { isUsageChunk, readChat, readResponses } from './openai.ts';
import { Tally } from './tally.ts';

const READERS: Record<Api, (piece: Members, tally: Tally) => void> = {
  messages: readAnthropic,
  chat: readChat,
  responses: readResponses,
  gemini: readGemini,
};

const STREAM_START = /^\ufeff?\s*(?:[:dei]|retry)/;

function eventText({ event, id, data }: EventSourceMessage): string {
  const fields = [event && `event: ${event}`, id && `id: ${id}`, ...data.split('\n').map((line) => `data: ${line}`)];
  return `${fields.filter(Boolean).join('\n')}\n\n`;
}

/** Reads a reply on its way to the task. It goes by the first bytes, since a gateway may give the wrong media type. */
export class ReplyReader {
  readonly tally = new Tally();
  private readonly api: Api;
  /** The box asked for the usage and the task did not, so the task must not get it. */
  private readonly hidesUsage: boolean;
  private form: 'stream' | 'whole' | 'unread' | undefined;
  private readonly decoder = new StringDecoder();
  private whole = '';
  private unreadBytes = 0;
  /** With `hidesUsage`: the other events, written out again. */
  private kept = '';
  private readonly parser = createParser({
    onEvent: (event) => this.takeEvent(event),
    onComment: (comment) => this.keep(`: ${comment}\n\n`),
  });

  constructor(api: Api, hidesUsage: boolean) {
    this.api = api;
    this.hidesUsage = hidesUsage;
  }

  /** Takes the reply's next bytes, and gives those that the task gets. No whole event is held back. */
  push(chunk: Buffer): Buffer | string {
    this.unreadBytes += chunk.length;
    if (this.unreadBytes > REPLY_PIECE_BYTES) this.form = 'unread';
    if (this.form === 'unread') return chunk;
    const text = this.decoder.write(chunk);
    if (text.trim() !== '') this.form ??= STREAM_START.test(text) ? 'stream' : 'whole';
    if (this.form !== 'stream') {
      this.whole += text;
      return chunk;
    }
    this.parser.feed(text);
    return this.hidesUsage ? this.takeKept() : chunk;
  }

  /** Call it if the reply has come whole. Gives the last bytes that the task gets. */
  end(): string {
    if (this.form === 'stream') this.parser.feed('\n\n');
    else if (this.form === 'whole') this.read(this.whole.trimStart());
    this.tally.isFinished ||= this.form === 'whole' ? this.tally.isStarted : this.tally.isCounted;
    return this.takeKept();
  }

  private takeEvent(event: EventSourceMessage): void {
    this.unreadBytes = 0;
    const [piece] = this.read(event.data);
    if (this.hidesUsage && !(piece && isUsageChunk(piece))) this.keep(eventText(event));
  }

  private keep(text: string): void {
    if (this.hidesUsage) this.kept += text;
  }

  private takeKept(): string {
    const { kept } = this;
    this.kept = '';
    return kept;
  }

  /** Google streams a JSON array to a client that does not ask for events. */
  private read(json: string): Members[] {
    try {
      const pieces = listOf(JSON.parse(json)).map(membersOf<Members>);
      for (const piece of pieces) {
        READERS[this.api](piece, this.tally);
        if (piece.error) this.tally.fail(piece.error);
      }
      return pieces;
    } catch {
      // What can't be read adds nothing to the tally, and a tally without final counts is charged by estimate.
      return [];
    }
  }
}
