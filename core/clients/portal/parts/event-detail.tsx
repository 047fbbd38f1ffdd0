import type { LogEvent } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { visible } from '../../../../shared/text.ts';
import { download, withQuery } from '../data/api.ts';
import { type Entry, storedBytes } from '../data/entry.ts';
import { parseExactly } from '../data/exact.ts';
import { useResource } from '../data/resource.ts';
import { ActionButton } from './action.tsx';
import { Loaded } from './basics.tsx';
import { Block, Text } from './text.tsx';

const FIELD_CHARS = 32 * KIB;
const SHOWN_CHARS = 128 * KIB;
/** What each field may show once the others have used up SHOWN_CHARS. */
const LEAST_CHARS = 500;
const MOST_FIELDS = 100;
const NAME_CHARS = 100;

interface Opened {
  type: string;
  bytes: number;
  fields: { name: string; text: string; isCut: boolean; isCode: boolean }[];
}

const linePath = (seq: number): string => withQuery('log', { after: seq - 1, limit: 1, as: 'lines' });

/** JSON would escape a text's line breaks and quotes, so an object that holds such a text gives each member a field. */
function spread(event: LogEvent): [string, unknown][] {
  const { seq, type, at, task, prev, ...own } = event;
  const fields: [string, unknown][] = Object.entries({ ...own, at, prev });
  for (let index = 0; index < fields.length && index < MOST_FIELDS; index++) {
    const [name, value] = fields[index] as [string, unknown];
    if (typeof value !== 'object' || value === null || !JSON.stringify(value).includes('\\')) continue;
    const members = Object.entries(value);
    if (fields.length + members.length > MOST_FIELDS) continue;
    const nameOf = (key: string) =>
      Array.isArray(value) ? `${name}[${key}]` : `${name}.${/^\w+$/.test(key) ? key : JSON.stringify(key)}`;
    fields.splice(index--, 1, ...members.map(([key, member]): [string, unknown] => [nameOf(key), member]));
  }
  return fields.filter(([, value]) => value !== undefined).slice(0, MOST_FIELDS);
}

function opened(event: LogEvent, bytes: number): Opened {
  let room = SHOWN_CHARS;
  const fields = spread(event).map(([name, value]) => {
    const whole = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
    // A copy, since a slice would keep the whole of its string alive.
    const text = structuredClone(whole.slice(0, Math.max(LEAST_CHARS, Math.min(FIELD_CHARS, room))));
    room -= text.length;
    return { name, text, isCut: text.length < whole.length, isCode: typeof value !== 'string' };
  });
  return { type: event.type, bytes, fields };
}

function Fields({ seq, type, bytes, fields }: Opened & { seq: number }) {
  return (
    <>
      <header>
        <span class="quiet clip">
          <Text>{type}</Text> · seq {seq} · {formatSize(bytes)}
        </span>
        <ActionButton kind="small" act={() => download(linePath(seq), `event-${seq}.json`)}>
          Download
        </ActionButton>
      </header>
      <dl class="facts">
        {fields.map(({ name, text, isCut, isCode }, index) => {
          const isBlock = text.includes('\n') || text.length >= LEAST_CHARS;
          return [
            <dt key={index} class={isBlock ? 'wide' : undefined}>
              {visible(name.slice(0, NAME_CHARS))}
            </dt>,
            <dd key="value" class={isBlock ? 'wide' : undefined}>
              {isBlock ? (
                <Block>{text}</Block>
              ) : (
                <Text limit={text.length} isCode={isCode}>
                  {text}
                </Text>
              )}
              {isCut && <p class="quiet">This is only its start. Download it for the rest.</p>}
            </dd>,
          ];
        })}
      </dl>
    </>
  );
}

function StoredFields({ seq }: { seq: number }) {
  const read = async (response: Response): Promise<Opened | null> => {
    const line = (await response.text()).trimEnd();
    const event = line ? parseExactly<LogEvent>(line) : undefined;
    return event?.seq === seq ? opened(event, storedBytes(line)) : null;
  };
  return (
    <Loaded from={useResource(linePath(seq), { version: 'final', read })}>
      {(value) => (value ? <Fields seq={seq} {...value} /> : <p>The log no longer has seq {seq}.</p>)}
    </Loaded>
  );
}

/** All the fields of these events, side by side. Only one that `entry` holds whole is not fetched. */
export function EventDetails({ seqs, entry }: { seqs: (number | undefined)[]; entry?: Entry }) {
  return (
    <div class="detail">
      {seqs
        .filter((seq) => seq !== undefined)
        .sort((a, b) => a - b)
        .map((seq) => (
          <div key={seq}>
            {entry?.isWhole && entry.event.seq === seq ? (
              <Fields seq={seq} {...opened(entry.event, entry.bytes)} />
            ) : (
              <StoredFields seq={seq} />
            )}
          </div>
        ))}
    </div>
  );
}
