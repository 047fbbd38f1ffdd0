import { hostname } from 'node:os';
import { oneLine } from '../one-line.ts';
import type { Approval, LogEvent, ReaderBox } from '../types.ts';

const TITLE_CHARS = 100;
/** With these, a whole message stays under the 2,000 characters that Discord takes. */
const WORDS_CHARS = 800;
const PAYEE_CHARS = 200;

/** What Slack, Discord, Mattermost or Teams would read as a mention, a link or formatting. */
const MARKUP = /[<>&@#*~`|\\]|(?<![\p{L}\d])_|_(?![\p{L}\d])|(?<=\])\(|:(?=[^\s\d])/gu;
/** Chat programs make a link of a bare host name too. */
const DOT_IN_NAME = /(?<=\S)[.。．](?=\p{L}\p{L})/gu;
const TO_FULL_WIDTH = 0xfee0;

/**
 * Text that no chat program acts on. They share no way of escaping, and some make links even inside code, so each such
 * character becomes one that looks like it.
 */
export function inert(value: unknown, chars: number): string {
  return oneLine(typeof value === 'string' ? value.slice(0, 2 * chars).replace(/\s+/g, ' ') : value, chars)
    .replace(MARKUP, (mark) => String.fromCharCode(mark.charCodeAt(0) + TO_FULL_WIDTH))
    .replace(DOT_IN_NAME, '\u2024');
}

const ASKERS = { task: 'The task asks', tool: 'A tool asks', box: 'The box asks' };

function approvalLines({ question, from, costCents, payee }: Approval): string[] {
  const amount = costCents ? [`Amount: ${Number(costCents)} US cents`] : [];
  return [
    `${ASKERS[from] ?? ASKERS.task}: ${inert(question, WORDS_CHARS)}`,
    ...amount,
    ...(payee ? [`Payee: ${inert(payee, PAYEE_CHARS)}`] : []),
    'To see and answer it: boxlog approvals',
  ];
}

/** The message for an approval, a failure or a security note. A task's words never start a line. */
export function messageFor(event: LogEvent, box: ReaderBox): string {
  const title = event.task && box.task(event.task)?.title;
  const task = event.task && `task ${inert(event.task, 64)}${title ? ` (${inert(title, TITLE_CHARS)})` : ''}`;
  const start = `boxlog on ${inert(hostname(), 64)}:`;
  if (event.type === 'approval.asked')
    return [`${start} ${task} waits for an approval.`, ...approvalLines(event.approval)].join('\n');
  if (event.type === 'note') {
    return `${start} a security note${task ? ` about ${task}` : ''}: ${inert(event.text ?? event.data, WORDS_CHARS)}`;
  }
  return `${start} ${task} failed: ${inert('error' in event ? event.error : 'no reason given', WORDS_CHARS)}`;
}
