import { createParser, type EventSourceMessage } from 'eventsource-parser';

/** The whole lines of a text, in batches as they arrive. A line that the text's end cuts off is dropped. */
export async function* wholeLines(parts: AsyncIterable<string>): AsyncGenerator<string[]> {
  let unfinished = '';
  for await (const part of parts) {
    const lines = part.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    if (lines.length > 0) yield lines;
  }
}

/** The Server-Sent Events in a text, in batches as they arrive. */
export async function* serverEvents(parts: AsyncIterable<string>): AsyncGenerator<EventSourceMessage[]> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for await (const part of parts) {
    parser.feed(part);
    if (events.length > 0) yield events.splice(0);
  }
}
