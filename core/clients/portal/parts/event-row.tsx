import { useMemo, useState } from 'preact/hooks';
import type { EventType, LogEvent } from '../../../../shared/events.ts';
import { witnessOf } from '../../../../shared/review.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { isSuccess, type Partner } from '../../../../shared/story.ts';
import { coreNow } from '../data/clock.ts';
import type { Entry } from '../data/entry.ts';
import { taskLink } from '../data/route.ts';
import { formatDay, formatDuration, formatTime } from '../format.ts';
import { Badge, STATE_TONES, type Tone } from './basics.tsx';
import { EventDetails } from './event-detail.tsx';
import { EventSummary } from './event-summary.tsx';
import { Icon, type IconName } from './icon.tsx';
import { Text } from './text.tsx';

export const EVENT_ICONS: Record<EventType, IconName> = {
  'task.created': 'tasks',
  'task.state': 'flag',
  'task.step': 'step',
  'tool.call': 'call',
  'tool.result': 'result',
  'approval.asked': 'question',
  'approval.answered': 'check',
  'model.call': 'call',
  'model.result': 'result',
  cost: 'cost',
  exec: 'play',
  'net.allowed': 'shield',
  'net.traffic': 'down',
  'net.blocked': 'blocked',
  keep: 'file',
  note: 'log',
};

export function EventIcon({ type }: { type: string }) {
  return <Icon name={Object.hasOwn(EVENT_ICONS, type) ? EVENT_ICONS[type as EventType] : 'step'} />;
}

/** A date and a time. The year is left out if it is the present one. */
export function When({ at }: { at: string }) {
  const day = formatDay(at).replace(`, ${new Date(coreNow()).getFullYear()}`, '');
  return (
    <time title={at}>
      {day} {formatTime(at)}
    </time>
  );
}

function toneOf(event: LogEvent): Tone {
  switch (event.type) {
    case 'task.state':
      return STATE_TONES[event.state];
    case 'tool.call':
    case 'model.call':
      return 'accent';
    case 'model.result':
    case 'tool.result':
      return isSuccess(event) ? 'good' : 'bad';
    case 'approval.asked':
      return 'warn';
    case 'approval.answered':
      return event.approved ? 'good' : 'bad';
    case 'net.blocked':
      return 'bad';
    case 'note':
      if (event.track === 'allowance') return 'warn';
      return event.track === 'security' ? 'bad' : 'plain';
    default:
      return 'plain';
  }
}

function PartnerLink({ event, partner, href }: { event: LogEvent; partner: Partner; href: string }) {
  const { ok, seq, at } = partner;
  const took = formatDuration(Date.parse(at) - Date.parse(event.at));
  return (
    <a class={`badge ${ok === undefined ? 'plain' : ok ? 'good' : 'bad'}`} href={href}>
      {ok === undefined ? `answers seq ${seq}` : `${ok ? 'ok' : 'failed'} in ${took}, seq ${seq}`}
    </a>
  );
}

interface Props {
  entry: Entry;
  /** A call's result, or a result's call. */
  partner?: Partner;
  isTarget: boolean;
  showTask: boolean;
  linkTo(seq: number): string;
  onOpen(): void;
}

export function EventRow({ entry, partner, isTarget, showTask, linkTo, onOpen }: Props) {
  const [isOpen, setOpen] = useState(false);
  const { event, bytes, isWhole, hasSecret } = entry;
  const { seq, at, type, task } = event;
  const toggle = (): void => {
    if (!isOpen) onOpen();
    setOpen(!isOpen);
  };
  // An event never changes, so a new one at the end costs the other rows nothing.
  return useMemo(
    () => (
      <li class="event" data-seq={seq} aria-current={isTarget || undefined}>
        <div class="row">
          <a class="seq" href={linkTo(seq)} aria-label={`Link to seq ${seq}`}>
            {seq}
          </a>
          <When at={at} />
          {showTask && (
            <span class="owner clip">
              {typeof task === 'string' && (
                <a href={taskLink(task, { seq })}>
                  <Text>{task}</Text>
                </a>
              )}
            </span>
          )}
          <button type="button" class="what" aria-expanded={isOpen} onClick={toggle}>
            <span class={`type clip ${toneOf(event)}`}>
              <EventIcon type={type} />
              <Text>{type}</Text>
            </span>
            <EventSummary event={event} callName={partner?.name} />
          </button>
          <span class="marks">
            {hasSecret && <Badge tone="warn">scrubbed</Badge>}
            {type === 'net.blocked' && <Badge tone="bad">blocked</Badge>}
            {event.type === 'cost' && event.estimated && <Badge tone="warn">estimated</Badge>}
            {witnessOf(event) === 'task' && type !== 'task.step' && type !== 'approval.asked' && (
              <span class="reported" title="The box did not see this itself, and has only the worker's word">
                reported
              </span>
            )}
            {!isWhole && <Badge>{formatSize(bytes)}</Badge>}
            {partner && <PartnerLink event={event} partner={partner} href={linkTo(partner.seq)} />}
          </span>
        </div>
        {isOpen && <EventDetails seqs={[seq, partner?.seq]} entry={entry} />}
      </li>
    ),
    [entry, partner?.seq, isTarget, isOpen],
  );
}
