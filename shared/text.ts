import type { Who } from './people.ts';
import { formatSize } from './sizes.ts';

/**
 * Characters that move the cursor, change the direction of text, or show as nothing. The zero-width joiners and
 * variation selectors that emoji and some scripts need are left alone.
 */
export const DISGUISING = /(?!\u200c|\u200d|\ufe0e|\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const NAMES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** As a JSON escape, so that it may also stand inside JSON. */
export function spellOut(char: string): string {
  return NAMES[char] ?? char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A task's text on one line, with every character that could disguise it spelled out. */
export function visible(text: string): string {
  // Most text is plain ASCII, which is far quicker to tell.
  return /[^ -~]/.test(text) ? text.replace(DISGUISING, spellOut) : text;
}

export function formatCents(cents: number): string {
  const dollars = cents / 100;
  return `$${dollars.toFixed(Number.isInteger(cents) ? 2 : 4)}`;
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A program's arguments on one line, quoted wherever a reader could mistake where one ends. */
export function formatWords(words: unknown): string | undefined {
  if (!Array.isArray(words)) return undefined;
  const shown = words.map((word) =>
    typeof word === 'string' && /^[^\s"'\\]+$/.test(word) ? word : JSON.stringify(word),
  );
  return shown.join(' ');
}

/** Who caused an event, as the end of a phrase such as "asked for …". */
export function describeWho(who: Who | undefined): string | undefined {
  const { asked, approver, by = asked ?? approver, trigger, via } = who ?? {};
  if (typeof by !== 'string') return typeof trigger === 'string' ? `from ${trigger}` : undefined;
  return typeof via === 'string' ? `by ${by} (via ${via})` : `by ${by}`;
}

/** `format(value)` if the value is a number. */
const ifNumber = (value: unknown, format: (value: number) => string): string | undefined =>
  typeof value === 'number' ? format(value) : undefined;

const times = (count: unknown) => ifNumber(count, (value) => formatCount(value, 'time'));

/** One line that says what an event is about. An event that another program wrote may lack any field. */
export function describeEvent(event: { type: string }, toJson: (value: unknown) => string = JSON.stringify): string {
  // biome-ignore lint/suspicious/noExplicitAny: every field is only ever turned into text
  const { seq, at, type, task, prev, ...own } = event as Record<string, any>;
  const json = (value: unknown): string | undefined => (value === undefined ? undefined : toJson(value));
  const money = (cents: unknown): string | undefined => ifNumber(cents, formatCents);
  const parts: Record<string, () => unknown[]> = {
    'task.created': () => [own.spec?.title],
    'task.state': () => [own.state, own.error ?? own.summary],
    'task.step': () => [own.text, json(own.data)],
    'tool.call': () => [own.tool, json(own.input)],
    'tool.result': () => [own.ok ? 'ok' : 'failed', money(own.cents), own.error ?? json(own.output)],
    'approval.asked': () => [own.approval?.question],
    'approval.answered': () => [
      own.approved ? 'approved' : 'denied',
      own.who ? undefined : `by ${typeof own.by === 'string' ? own.by : json(own.by)}`,
    ],
    'model.call': () => [own.model ?? own.upstream, own.path, ifNumber(own.bytes, formatSize), own.input],
    'model.result': () => [
      own.status === 0 ? 'no reply' : own.status,
      ifNumber(own.ms, (ms) => `${ms} ms`),
      own.stop,
      own.error ?? own.output,
    ],
    cost: () => [
      money(own.cents),
      own.what,
      own.model === own.what ? undefined : own.model,
      own.estimated ? 'estimated' : undefined,
      own.reported ? 'not added: the box meters this model' : undefined,
    ],
    exec: () => [own.path, formatWords(own.argv), times(own.count)],
    'net.allowed': () => [own.host],
    'net.traffic': () => [
      own.host,
      ifNumber(own.connections, (count) => formatCount(count, 'new connection')),
      ifNumber(own.sentBytes, (bytes) => `${formatSize(bytes)} sent`),
      ifNumber(own.receivedBytes, (bytes) => `${formatSize(bytes)} received`),
    ],
    'net.blocked': () => [own.host, times(own.count)],
    keep: () => [
      own.result,
      own.conflicts ? json(own.conflicts) : ifNumber(own.count ?? own.changes?.length, (count) => `${count} changed`),
    ],
    note: () => [own.track, own.text ?? json(own.data)],
  };
  const shown = Object.hasOwn(parts, type)
    ? [...(parts[type] as () => unknown[])(), describeWho(own.who)]
    : [json(own)];
  return shown.flatMap((part) => (part === undefined ? [] : [typeof part === 'string' ? part : json(part)])).join('  ');
}

/** Names the first items, and counts the rest. */
export function formatFirst(items: string[], most: number): string {
  return items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');
}
