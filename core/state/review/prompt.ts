import type { EventOf } from '../../../shared/events.ts';
import { KIB } from '../../../shared/limits.ts';
import type { Review } from '../../../shared/review.ts';
import { readMembers } from '../../system/json/read-members.ts';

const PROMPT_CHARS = 16 * KIB;

/** Each message of a `model.call`'s `input` begins with its role. */
const MESSAGE_START = /\n\n(?=(?:system|developer|user|assistant|model): )/;
/** Claude Code puts its notes, and the project's instructions, at the start of the person's own message. */
const REMINDERS = /^user: (?:<system-reminder>\n(?:(?!^user: <system-reminder>).)*?\n<\/system-reminder>\n+)+/gms;
const USER = 'user: ';
const TOOL_RESULT = '[tool result] ';

function lastOfUser(input: string): string | undefined {
  const messages = input.slice(0, PROMPT_CHARS).replace(REMINDERS, USER).split(MESSAGE_START);
  return messages.findLast((message) => message.startsWith(USER))?.slice(USER.length) || undefined;
}

/** What an agent was asked, without the instructions that it puts around that. */
export const promptIn = (input: string): string => lastOfUser(input) ?? input;

/** What a person added to a conversation. Some APIs also send a tool's result in the user's name. */
export function userMessageIn(input: unknown): string | undefined {
  const message = typeof input === 'string' ? lastOfUser(input) : undefined;
  return message?.startsWith(TOOL_RESULT) ? undefined : message;
}

function promptOf(text: unknown, from: 'spec' | 'model.call'): Review['prompt'] {
  return typeof text === 'string' && text ? { text: text.slice(0, PROMPT_CHARS).toWellFormed(), from } : undefined;
}

export const promptOfSpec = (text: unknown): Review['prompt'] => promptOf(text, 'spec');

export async function promptOfCall(line: Buffer): Promise<Review['prompt']> {
  const { input, worst } = await readMembers<EventOf<'model.call'>>(line, ['input', 'worst']);
  // A request without a worst case only counts tokens.
  return worst && typeof input === 'string' ? promptOf(promptIn(input), 'model.call') : undefined;
}
