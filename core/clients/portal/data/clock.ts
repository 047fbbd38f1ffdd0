/** The core's time minus `performance.now()`. Until the core has answered, the browser's clock is used. */
let offsetMs = performance.timeOrigin;

/** The time by the core's clock, which dates every event. The browser's may be hours off. */
export const coreNow = (): number => Math.round(offsetMs + performance.now());

export function setClock(now: string): void {
  offsetMs = Date.parse(now) - performance.now();
}
