import type { LogEvent } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { visible } from '../../../../shared/text.ts';
import { download, startOf, withQuery } from '../data/api.ts';
import type { Entry } from '../data/entry.ts';
import { useResource } from '../data/resource.ts';
import { formatNumber } from '../format.ts';
import { ActionButton } from './action.tsx';
import { Facts, Loaded } from './basics.tsx';
import { Block, Text } from './text.tsx';

const SHOWN_CHARS = 72 * KIB;

function StoredLine({ path }: { path: string }) {
  const line = useResource(path, { version: 'final', read: (response) => startOf(response, SHOWN_CHARS) });
  return (
    <Loaded from={line}>
      {({ text, isCut }) => (
        <>
          <Block>{text}</Block>
          {isCut && (
            <p class="quiet">These are its first {formatNumber(SHOWN_CHARS)} characters. Download it for the rest.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

/** A block for what has lines of its own, and one line for the rest. */
function Value({ value }: { value: unknown }) {
  const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
  return text.includes('\n') ? <Block>{text}</Block> : <Text limit={text.length}>{text}</Text>;
}

function Fields({ event: { seq, type, at, task, prev, ...own } }: { event: LogEvent }) {
  const fields = Object.entries({ ...own, at, prev }).filter(([, value]) => value !== undefined);
  return (
    <Facts
      of={Object.fromEntries(fields.map(([name, value]) => [visible(name), <Value key={name} value={value} />]))}
    />
  );
}

/** All of one event. A large one is fetched only now, and shown as it is stored. */
export function EventDetail({ entry: { event, bytes, isWhole } }: { entry: Entry }) {
  const path = withQuery('log', { after: event.seq - 1, limit: 1, as: 'lines' });
  return (
    <div>
      <header>
        <span class="quiet clip">
          <Text>{event.type}</Text> · seq {event.seq} · {formatSize(bytes)}
        </span>
        <ActionButton kind="small" act={() => download(path, `event-${event.seq}.json`)}>
          Download
        </ActionButton>
      </header>
      {isWhole ? <Fields event={event} /> : <StoredLine path={path} />}
    </div>
  );
}
