import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { pairCalls } from '../data/entry.ts';
import { Feed, type Filter } from '../data/feed.ts';
import { pulse } from '../data/pulse.ts';
import { route } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatDay } from '../format.ts';
import { Empty, Loading, Notice, Problem } from './basics.tsx';
import { EVENT_ICONS, EventRow } from './event-row.tsx';
import { Icon } from './icon.tsx';
import { useScroller } from './use-scroller.ts';

export function TypeSelect({ type = '', onPick }: { type?: string; onPick(type: string): void }) {
  return (
    <select aria-label="Event type" value={type} onChange={({ currentTarget }) => onPick(currentTarget.value)}>
      {[...new Set(['', ...Object.keys(EVENT_ICONS), type])].map((name) => (
        <option key={name} value={name}>
          {name || 'All types'}
        </option>
      ))}
    </select>
  );
}

interface Props {
  filter: Filter;
  /** The seq to show. With none, the timeline follows the end. */
  target?: number;
  showTask: boolean;
  linkTo(seq: number): string;
  /** Controls for the toolbar. */
  children: ComponentChildren;
}

function Events({ filter, showTask, linkTo, feed }: Props & { feed: Feed }) {
  const { entries, isLoaded, hasEarlier, hasLater, isFollowing, goal, error } = useStore(feed);
  const { isOffline } = useStore(pulse);
  const pairs = useMemo(() => pairCalls(entries), [entries]);
  const scroller = useScroller(feed);
  const first = entries[0]?.event;
  return (
    <>
      {!(isOffline && isLoaded) && (
        <Problem error={error}>{isFollowing ? 'The page keeps trying.' : 'Press Follow to try again.'}</Problem>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <section class="events" aria-label="Events" tabIndex={0} {...scroller}>
        {!isLoaded && !error && <Loading />}
        {isLoaded && !first && (
          <Empty icon="log" title={filter.task || filter.type ? 'No event matches' : 'The log is empty'}>
            {filter.task || filter.type
              ? 'Widen the filter, or wait: new events show here.'
              : 'Events show here as they are logged.'}
          </Empty>
        )}
        {first && (
          <div class="edge">
            {hasEarlier ? (
              <button type="button" class="button small" onClick={() => feed.loadEarlier()}>
                Load earlier events
              </button>
            ) : (
              `Begins ${formatDay(first.at)}`
            )}
          </div>
        )}
        <ol>
          {entries.map((entry) => (
            <EventRow
              key={entry.event.seq}
              entry={entry}
              pair={pairs.get(entry.event.seq)}
              isTarget={entry.event.seq === goal?.seq}
              showTask={showTask}
              linkTo={linkTo}
              onOpen={() => feed.value.isFollowing && feed.stop()}
            />
          ))}
        </ol>
        {first && !isFollowing && (
          <div class="edge">
            <button type="button" class="button small" onClick={() => (hasLater ? feed.loadLater() : feed.follow())}>
              {hasLater ? 'Load later events' : 'Follow new events'}
            </button>
          </div>
        )}
      </section>
    </>
  );
}

/** Any number of events, of which only a few hundred are ever loaded. */
export function Timeline(props: Props) {
  const { filter, target, children } = props;
  const feed = useMemo(() => new Feed(filter), [filter.task, filter.type]);
  // Following a link again, after scrolling away, is a new visit to the same target.
  const visit = useStore(route);
  useLayoutEffect(() => {
    if (target === undefined) feed.follow();
    else void feed.show(target);
    return () => feed.stop();
  }, [feed, visit]);
  const { isFollowing, goal, missing } = useStore(feed);
  return (
    <div class="card timeline">
      <div class="toolbar">
        {children}
        <button
          type="button"
          class="button follow"
          aria-pressed={isFollowing}
          onClick={() => (isFollowing ? feed.stop() : feed.follow())}
        >
          <Icon name="down" /> Follow
        </button>
      </div>
      {goal && goal.seq > 0 && !goal.isThere && (
        <Notice tone="warn">No event in this view has seq {goal.seq}. These are the nearest.</Notice>
      )}
      {missing && <Notice tone="warn">Lines {missing} are missing, because their archive was taken away.</Notice>}
      <Events {...props} feed={feed} />
    </div>
  );
}
