import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Feed } from '../data/feed.ts';

/** The next page is fetched this far ahead, so scrolling rarely meets the window's edge. */
const AHEAD_PX = 1000;
const AT_END_PX = 8;

const rowsOf = (list: HTMLElement): HTMLElement[] => [...list.querySelectorAll<HTMLElement>('[data-seq]')];

const rowAtTop = (list: HTMLElement) => rowsOf(list).find((row) => row.offsetTop >= list.scrollTop);
const seqAtTop = (list: HTMLElement): number | undefined => Number(rowAtTop(list)?.dataset.seq) || undefined;

/** Ties a scrolling list to its feed: pages come and go at both ends while the rows in view stand still. */
export function useScroller(feed: Feed) {
  const ref = useRef<HTMLElement>(null);
  const lastTop = useRef(0);
  const { entries, isFollowing, goal } = feed.value;

  // Read while rendering, when the rows are still where the last render left them.
  const top = ref.current?.scrollTop ?? 0;
  const anchor = ref.current && !isFollowing ? rowAtTop(ref.current) : undefined;
  const anchorTop = anchor?.offsetTop ?? 0;

  /** Scrolls without it counting as the reader's doing. */
  const moveTo = (position: number): void => {
    const list = ref.current as HTMLElement;
    list.scrollTop = position;
    lastTop.current = list.scrollTop;
  };

  useLayoutEffect(() => {
    const list = ref.current as HTMLElement;
    // A list that has lost its rows scrolls by itself, which is not the reader's doing either.
    if (isFollowing || entries.length === 0) moveTo(list.scrollHeight);
    else if (anchor?.isConnected && anchor.offsetTop !== anchorTop) moveTo(top + anchor.offsetTop - anchorTop);
  }, [entries, isFollowing]);

  useLayoutEffect(() => {
    const list = ref.current as HTMLElement;
    if (!goal) return;
    const row = rowsOf(list).find(({ dataset }) => Number(dataset.seq) >= goal.seq);
    const rowTop = row?.offsetTop ?? list.scrollHeight;
    const isInView = rowTop >= list.scrollTop && rowTop + (row?.offsetHeight ?? 0) < list.scrollTop + list.clientHeight;
    if (!goal.isLinked) moveTo(rowTop);
    else if (!isInView) moveTo(rowTop - list.clientHeight / 3);
    if (goal.isLinked) row?.querySelector('.row')?.scrollIntoView({ block: 'nearest' });
  }, [goal]);

  // What stands above the list may have pushed its end out of the window.
  useLayoutEffect(() => {
    if (isFollowing) ref.current?.scrollIntoView({ block: 'nearest' });
  }, [isFollowing]);

  useLayoutEffect(() => {
    const list = ref.current as HTMLElement;
    const resizes = new ResizeObserver(() => feed.value.isFollowing && moveTo(list.scrollHeight));
    resizes.observe(list);
    return () => resizes.disconnect();
  }, [feed]);

  const onScroll = async (): Promise<void> => {
    const list = ref.current as HTMLElement;
    const moved = list.scrollTop - lastTop.current;
    const below = (): number => list.scrollHeight - list.scrollTop - list.clientHeight;
    lastTop.current = list.scrollTop;
    if (feed.value.isFollowing ? moved < 0 && below() > AT_END_PX : moved !== 0) feed.stayAt(seqAtTop(list));
    if (feed.isBusy) return;
    if (moved < 0 && list.scrollTop < AHEAD_PX && feed.value.hasEarlier) await feed.loadEarlier();
    else if (moved > 0 && below() < AHEAD_PX && feed.value.hasLater) await feed.loadLater();
    // Someone who scrolls to read an open line does not want it carried off.
    else if (moved > 0 && below() <= AT_END_PX && !list.querySelector('.detail')) feed.follow();
  };

  /** The arrow keys, or j and k, move from row to row. */
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
    const focused = event.target as HTMLElement;
    if (step === undefined || event.ctrlKey || event.metaKey || event.altKey || focused.closest('.detail')) return;
    event.preventDefault();
    const list = ref.current as HTMLElement;
    const rows = rowsOf(list);
    const index = rows.findIndex((row) => row.contains(focused));
    const next = index === -1 ? rowAtTop(list) : rows[index + step];
    feed.stayAt(next && Number(next.dataset.seq));
    next?.querySelector('button')?.focus();
  };

  return { ref, onScroll, onKeyDown };
}
