/**
 * Whether the text has a run of `chars` characters with no blank in it. Of ordinary text it looks at only a few
 * characters in each stretch of that length, so it rules out a long key sooner than any search can.
 */
export function hasWordOf(text: string, chars: number): boolean {
  for (let start = 0; start + chars <= text.length; ) {
    let at = start + chars - 1;
    while (at >= start && text.charCodeAt(at) > 0x20) at--;
    if (at < start) return true;
    start = at + 1;
  }
  return false;
}
