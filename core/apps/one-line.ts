/** At most `chars` characters, with no half of one among them: a service may refuse a whole request for that. */
export function cut(text: string, chars: number): string {
  return (text.length > chars ? `${text.slice(0, chars - 1)}…` : text).toWellFormed();
}

/**
 * Shortens a service's own words, which may repeat a secret and are scrubbed only later. The cut falls between words,
 * because the scrubber would not recognise the start of a secret alone.
 */
export function cutBetweenWords(text: string, chars: number): string {
  return text.length <= chars ? text : `${text.slice(0, text.lastIndexOf(' ', chars - 1) + 1)}…`;
}

/**
 * Any value as one line of at most `chars` characters. Line breaks, control characters and direction marks are spelled
 * out, so that a task's text cannot pose as another entry.
 */
export function oneLine(value: unknown, chars: number): string {
  const text = (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''))
    .slice(0, chars + 1)
    .replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (mark) =>
      mark === '\n' ? '\\n' : `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
  return cut(text, chars);
}
