/** Each message of a `model.call`'s `input` begins with its role. */
const MESSAGE_START = /\n\n(?=(?:system|developer|user|assistant|model): )/;
/** Claude Code puts its notes, and the project's instructions, at the start of the person's own message. */
const REMINDERS = /^user: (?:<system-reminder>\n.*?\n<\/system-reminder>\n+)+/gms;
const USER = 'user: ';

/** What an agent was asked, without the instructions that it puts around that. */
export function promptIn(input: string): string {
  const messages = input.replace(REMINDERS, USER).split(MESSAGE_START);
  return messages.findLast((message) => message.startsWith(USER))?.slice(USER.length) || input;
}
