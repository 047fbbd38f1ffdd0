import { useState } from 'preact/hooks';
import type { LogEvent } from '../../../../shared/events.ts';
import type { Witness } from '../../../../shared/review.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import type { StoryItem, StoryPart } from '../../../../shared/story.ts';
import { formatWords } from '../../../../shared/text.ts';
import { withQuery } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { taskLink } from '../data/route.ts';
import { counted, formatDuration } from '../format.ts';
import { Badge, Loaded } from '../parts/basics.tsx';
import { EventDetails } from '../parts/event-detail.tsx';
import { EventIcon } from '../parts/event-row.tsx';
import { Icon } from '../parts/icon.tsx';
import { joinLines, Text } from '../parts/text.tsx';

const LISTED_PROGRAMS = 50;
const COMMAND_CHARS = 240;
const CODE_TYPES = ['tool.call', 'model.result', 'exec'];

const NAMES: Record<string, string> = {
  'approval.asked': 'Asked',
  'approval.answered': 'Answer',
  cost: 'Cost',
};
const KEEPS: Record<string, string> = {
  pending: 'To review',
  kept: 'Kept',
  conflict: 'Conflict',
  reverted: 'Taken back',
};

function wordsOf({ type, name, text, count = 1, sentBytes = 0, receivedBytes = 0 }: StoryItem) {
  if (type === 'exec') return { name: counted(count, 'program'), text };
  if (type === 'keep') return { name: KEEPS[String(name)] ?? name, text };
  if (type !== 'net.allowed' && type !== 'net.traffic') return { name: name ?? NAMES[type], text };
  const traffic = `${formatSize(sentBytes)} sent, ${formatSize(receivedBytes)} received`;
  return { name, text: sentBytes + receivedBytes > 0 ? traffic : 'reached' };
}

/** Says whether the box saw a thing or the task only reported it, and links to its line in the timeline. */
export function Source({ id, seq, witness }: { id: string; seq: number; witness: Witness }) {
  return (
    <span class="source">
      {witness === 'box' ? (
        <span class="seen" title="The box saw or did this itself">
          <Icon name="shield" /> <span>seen</span>
        </span>
      ) : (
        <span title="The box has only the task's word for this">reported</span>
      )}
      <a href={taskLink(id, { seq })} aria-label={`Seq ${seq} in the timeline`}>
        #{seq}
      </a>
    </span>
  );
}

function Programs({ id, item: { seq, lastSeq = seq } }: { id: string; item: StoryItem }) {
  const range = { task: id, type: 'exec', after: seq - 1, before: lastSeq + 1, limit: LISTED_PROGRAMS };
  return (
    <Loaded from={useResource<Extract<LogEvent, { type: 'exec' }>[]>(withQuery('log', range), { version: 'final' })}>
      {(programs) => (
        <ol class="programs">
          {programs.map((program) => (
            <li key={program.seq}>
              <Text limit={COMMAND_CHARS} isCode>
                {'count' in program
                  ? `${program.path} × ${program.count}`
                  : formatWords([program.path, ...(program.argv ?? []).slice(1)])}
              </Text>
              <a href={taskLink(id, { seq: program.seq })}>#{program.seq}</a>
            </li>
          ))}
          {programs.at(-1)?.seq !== lastSeq && (
            <li>
              <a href={taskLink(id, { type: 'exec', seq: programs.at(-1)?.seq })}>The timeline has the rest</a>
            </li>
          )}
        </ol>
      )}
    </Loaded>
  );
}

function Outcome({ item: { type, result, failed, count = 1 } }: { item: StoryItem }) {
  if (type === 'net.blocked') return <Badge tone="bad">blocked{count > 1 && ` ${counted(count, 'time')}`}</Badge>;
  if (type === 'model.result') return <Badge>asked for</Badge>;
  if (type === 'tool.result') return failed ? <Badge tone="bad">failed</Badge> : null;
  if (type !== 'tool.call') return null;
  if (!result) return <Badge tone="warn">no result</Badge>;
  const took = formatDuration(result.ms);
  return result.ok ? <span class="took">{took}</span> : <Badge tone="bad">failed in {took}</Badge>;
}

function Item({ id, item }: { id: string; item: StoryItem }) {
  const [isOpen, setOpen] = useState(false);
  const { seq, type, result } = item;
  const { name, text } = wordsOf(item);
  const isFailed = item.failed || result?.ok === false;
  const tone = isFailed ? 'bad' : type.startsWith('approval.') ? 'warn' : type === 'tool.call' ? 'accent' : 'plain';
  return (
    <li class={`item ${item.isUnder ? 'under' : ''}`} data-type={type} data-item={seq}>
      <div class="line">
        <button type="button" class={tone} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <EventIcon type={type === 'model.result' ? 'model.call' : type} />
          <span class="clip">
            {typeof name === 'string' && (
              <strong>
                <Text>{name}</Text>
              </strong>
            )}{' '}
            {text && (
              <span class={CODE_TYPES.includes(type) ? 'mono' : undefined}>
                <Text isCode={CODE_TYPES.includes(type)}>{joinLines(text)}</Text>
              </span>
            )}
          </span>
        </button>
        <Outcome item={item} />
        <Source id={id} seq={seq} witness={item.witness} />
      </div>
      {result?.ok === false && result.text && !isOpen && (
        <p class="failure clip">
          <Text>{joinLines(result.text)}</Text>
        </p>
      )}
      {isOpen && (type === 'exec' ? <Programs id={id} item={item} /> : <EventDetails seqs={[seq, result?.seq]} />)}
    </li>
  );
}

export function Items({ id, part: { items, more } }: { id: string; part: StoryPart }) {
  if (items.length === 0) return null;
  return (
    <ol class="items">
      {items.map((item, index) => (
        <Item key={item.type === 'model.result' ? `asked ${index}` : item.seq} id={id} item={item} />
      ))}
      {more && (
        <li class="more">
          <a href={taskLink(id, { seq: more.seq })}>The timeline has {counted(more.count, 'more event')}</a>
        </li>
      )}
    </ol>
  );
}
