import type { LogEvent } from '../../../../shared/events.ts';
import { describeEvent, describeWho, formatCents, formatCount, formatWords } from '../../../../shared/text.ts';
import { Text } from './text.tsx';

/** A name that stands out, words, and data in small type. */
type Parts = [name?: unknown, words?: unknown, data?: unknown];

function partsOf(event: LogEvent, pair: LogEvent | undefined): Parts {
  switch (event.type) {
    case 'task.step':
      return [undefined, event.text, event.data];
    case 'task.state':
      return [event.state, event.error ?? event.summary, describeWho(event.who)];
    case 'tool.call':
      return [event.tool, undefined, event.input];
    case 'tool.result': {
      const cost = typeof event.cents === 'number' && event.cents > 0 ? formatCents(event.cents) : undefined;
      const failure = event.error === undefined ? 'failed' : `failed: ${event.error}`;
      return [pair?.type === 'tool.call' ? pair.tool : event.tool, event.ok ? cost : failure, event.output];
    }
    case 'exec':
      return 'count' in event
        ? [event.path, formatCount(event.count, 'time')]
        : [event.path, undefined, formatWords(event.argv)];
    case 'model.call':
      return [event.model ?? event.path, event.input];
    case 'note':
      return [event.track, event.text, event.data];
    default:
      return [undefined, describeEvent(event)];
  }
}

/** What an event is about, on one line. `pair` is a result's call. */
export function EventSummary({ event, pair }: { event: LogEvent; pair?: LogEvent }) {
  const kinds = ['name', 'words', 'data'];
  return (
    <span class="summary clip">
      {partsOf(event, pair).map(
        (part, index) =>
          part !== undefined && (
            <span key={kinds[index]} class={kinds[index]}>
              <Text>{part}</Text>{' '}
            </span>
          ),
      )}
    </span>
  );
}
