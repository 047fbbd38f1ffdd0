// Keeps the reader's place, and the keyboard's, while pages and controls come and go.

/** How far down the window was when each entry of the history was left. */
const places = new Map<string, number>();

/** The history's present entry, which is given a name on its first visit. */
function entryName(): string {
  if (!history.state) history.replaceState(String(Math.random()), '');
  return history.state;
}

/** Scrolls as soon as the page has grown that long, unless the reader moves first. */
function scrollWhenThere(top: number): void {
  const over = new AbortController();
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= Math.floor(top)) over.abort();
  });
  growth.observe(document.body);
  over.signal.onabort = () => growth.disconnect();
  for (const type of ['wheel', 'pointerdown', 'keydown', 'hashchange'])
    addEventListener(type, () => over.abort(), { signal: over.signal });
}

/** The browser's own way fails here: on Back it scrolls before the list has been fetched. */
export function keepPlaceOnBack(): void {
  history.scrollRestoration = 'manual';
  let entry = entryName();
  addEventListener('hashchange', () => {
    places.set(entry, scrollY);
    entry = entryName();
    const place = places.get(entry);
    if (place) requestAnimationFrame(() => scrollWhenThere(place));
  });
}

/** When the control that has the focus goes, the nearest region around it takes the focus. */
export function keepFocusNear(): void {
  let focused: HTMLElement[] = [];
  addEventListener('focusin', (event) => {
    focused = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (focused[0]?.isConnected || document.activeElement !== document.body) return;
    focused.find((node) => node.isConnected && node.hasAttribute('tabindex'))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
