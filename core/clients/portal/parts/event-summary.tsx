import { useContext } from 'preact/hooks';
import type { LogEvent } from '../../../../shared/events.ts';
import { subjectOf } from '../../../../shared/story.ts';
import { describeEvent, describeWho, formatCents, formatCount, formatWords } from '../../../../shared/text.ts';
import { joinLines, Sought, Text } from './text.tsx';

/** A row shows at least this much of a part. A match that lies further in is brought forward. */
const IN_VIEW_CHARS = 30;
const BEFORE_MATCH_CHARS = 15;

/** A name that stands out, words, a command or file, and data in small type. */
interface Parts {
  name?: unknown;
  words?: unknown;
  subject?: unknown;
  data?: unknown;
}

function partsOf(event: LogEvent, callName: string | undefined): Parts {
  switch (event.type) {
    case 'task.step':
      return { words: event.text, data: event.data };
    case 'task.state':
      return { name: event.state, words: event.error ?? event.summary, data: describeWho(event.who) };
    case 'tool.call': {
      const { subject, rest } = subjectOf(event.input);
      return { name: event.tool, subject, data: rest };
    }
    case 'tool.result': {
      const cost = typeof event.cents === 'number' && event.cents > 0 ? formatCents(event.cents) : undefined;
      const failure = event.error === undefined ? 'failed' : `failed: ${event.error}`;
      return { name: callName ?? event.tool, words: event.ok ? cost : failure, data: event.output };
    }
    case 'exec':
      return 'count' in event
        ? { name: event.path, words: formatCount(event.count, 'time') }
        : { name: event.path, data: formatWords(event.argv) };
    case 'model.call':
      return { name: event.model ?? event.path, words: event.input };
    case 'note':
      return { name: event.track, words: event.text, subject: describeWho(event.who), data: event.data };
    default:
      return { words: describeEvent(event) };
  }
}

function shown(part: unknown, sought: string | undefined): string {
  const text = typeof part === 'string' ? joinLines(part) : JSON.stringify(part);
  const at = sought ? text.toLowerCase().indexOf(sought.toLowerCase()) : -1;
  return at > IN_VIEW_CHARS ? `…${text.slice(at - BEFORE_MATCH_CHARS)}` : text;
}

/** What an event is about, on one line. `callName` is the tool of a result's call. */
export function EventSummary({ event, callName }: { event: LogEvent; callName?: string }) {
  const sought = useContext(Sought);
  return (
    <span class="summary clip">
      {Object.entries(partsOf(event, callName)).map(
        ([kind, part]) =>
          part !== undefined && (
            <span key={kind} class={kind}>
              <Text isCode={kind === 'subject' || typeof part !== 'string'}>{shown(part, sought)}</Text>{' '}
            </span>
          ),
      )}
    </span>
  );
}
