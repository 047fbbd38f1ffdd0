import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** A control that has just come under the pointer takes no click: that was meant for what stood there before. */
const SETTLE_MS = 700;
const LOOK_EVERY_MS = 100;

/** Where it is on the page. The reader's own scrolling is no move. */
function placeOf(element: Element | null): string {
  const { left = 0, top = 0 } = element?.getBoundingClientRect() ?? {};
  return `${Math.round(left + scrollX)} ${Math.round(top + scrollY)}`;
}

/**
 * Whether an element has stood still for a moment, whatever may move it: a banner, the card above, or its own text.
 * `isSettled` is for drawing. A click must ask `checkSettled`, which also sees a move since the last look.
 */
export function useSettled(element: RefObject<Element | null>, contents: unknown) {
  const [isSettled, setSettled] = useState(false);
  const seen = useRef({ place: '', since: 0 });
  const checkSettled = (): boolean => {
    const place = placeOf(element.current);
    if (place !== seen.current.place) seen.current = { place, since: performance.now() };
    const isStill = performance.now() - seen.current.since >= SETTLE_MS;
    setSettled(isStill);
    return isStill;
  };
  useLayoutEffect(() => {
    seen.current.place = '';
    checkSettled();
    const timer = setInterval(checkSettled, LOOK_EVERY_MS);
    return () => clearInterval(timer);
  }, [contents]);
  useLayoutEffect(() => void checkSettled());
  return { isSettled, checkSettled };
}
