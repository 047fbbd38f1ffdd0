import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { Query } from '../data/api.ts';
import { Feed } from '../data/feed.ts';
import { usePartners } from '../data/partners.ts';
import { pulse } from '../data/pulse.ts';
import { go, type Route, route, seqOf } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatDay } from '../format.ts';
import { Empty, Loading, Notice, Problem, Stale } from './basics.tsx';
import { EventRow } from './event-row.tsx';
import { Icon } from './icon.tsx';
import { Sought } from './text.tsx';
import { TimelineFilters } from './timeline-filters.tsx';
import { useScroller } from './use-scroller.ts';

interface Props {
  /** The route's query, which has the filter and the seq to show. With no seq, the timeline follows the end. */
  query: Route['query'];
  /** On a task's own page. */
  task?: string;
  link(query: Query): string;
  /** More controls for the toolbar. */
  children?: ComponentChildren;
}

interface EventsProps {
  feed: Feed;
  isFiltered: boolean;
  showTask: boolean;
  linkTo(seq: number): string;
}

function Events({ feed, isFiltered, showTask, linkTo }: EventsProps) {
  const { entries, isLoaded, hasEarlier, hasLater, isFollowing, goal, error } = useStore(feed);
  const { isOffline } = useStore(pulse);
  const { partners, error: pairingError } = usePartners(feed);
  const scroller = useScroller(feed);
  const first = entries[0]?.event;
  return (
    <>
      {!(isOffline && isLoaded) && (
        <Problem error={error}>{isFollowing ? 'The page keeps trying.' : 'Press Follow to try again.'}</Problem>
      )}
      {!error && <Stale error={pairingError} />}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <section class="events" aria-label="Events" tabIndex={0} {...scroller}>
        {!isLoaded && !error && <Loading />}
        {isLoaded && !first && (
          <Empty icon="log" title={isFiltered ? 'No event matches' : 'The log is empty'}>
            {isFiltered
              ? 'Widen the filter, or follow the log to see new ones.'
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
              partner={partners.get(entry.event.seq)}
              isTarget={goal?.isLinked === true && entry.event.seq === goal.seq}
              showTask={showTask}
              linkTo={linkTo}
              onOpen={() => feed.stayAt(entry.event.seq)}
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
export function Timeline({ query, task, link, children }: Props) {
  const { type, q, since, until } = query;
  const chosen = { task: task === undefined ? query.task : undefined, type, q, since, until };
  const filter = { ...chosen, task: task ?? chosen.task };
  const target = seqOf(query.seq);
  const feed = useMemo(() => new Feed(filter), Object.values(filter));
  const earlier = useRef(feed);
  // Following a link again, after scrolling away, is a new visit to the same target.
  const visit = useStore(route);
  useLayoutEffect(() => {
    const place = earlier.current === feed ? undefined : earlier.current.place;
    earlier.current = feed;
    const seq = target ?? place;
    if (seq === undefined) feed.follow();
    else void feed.show(seq, target !== undefined);
    return () => feed.stop();
  }, [feed, visit]);
  const { isFollowing, goal, missing } = useStore(feed);
  return (
    <div class="card timeline">
      <div class="toolbar">
        {children}
        <TimelineFilters filter={filter} onChange={(changes) => go(link({ ...chosen, ...changes }))} />
        <a class="button" href={link({ ...chosen, seq: 'start' })} aria-label="Go to start">
          Start
        </a>
        <button
          type="button"
          class="button follow"
          aria-pressed={isFollowing}
          onClick={() => (isFollowing ? feed.stayAt() : feed.follow())}
        >
          <Icon name="down" /> Follow
        </button>
      </div>
      {goal?.isLinked && goal.seq > 0 && !goal.isThere && (
        <Notice tone="warn">No event in this view has seq {goal.seq}. These are the nearest.</Notice>
      )}
      {missing && <Notice tone="warn">Lines {missing} are missing, because their archive was taken away.</Notice>}
      <Sought.Provider value={q}>
        <Events
          feed={feed}
          isFiltered={Object.values(filter).some(Boolean)}
          showTask={task === undefined}
          linkTo={(seq) => link({ ...chosen, seq })}
        />
      </Sought.Provider>
    </div>
  );
}
